import { z } from "zod";
import { problem } from "../http/problems.ts";
import { type Route, route } from "../http/route.ts";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** The protocol asks for this, against DNS rebinding. Only browsers send an origin. */
function checkOrigin(origin: string | undefined, publicUrl: string | undefined): void {
  if (!origin || LOOPBACK.includes(URL.parse(origin)?.hostname ?? "") || origin === URL.parse(publicUrl ?? "")?.origin)
    return;
  throw problem(
    "forbidden",
    "Pages of that origin may not call /mcp.",
    "Call it from a server, or from RIENDA_PUBLIC_URL.",
  );
}

export const mcpRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/mcp",
      operationId: "mcp",
      summary: "Call the project's tools over MCP (Streamable HTTP)",
      roles: ["caller"],
      streams: "only",
      body: z.union(
        [z.looseObject({ jsonrpc: z.literal("2.0") }), z.array(z.unknown())],
        "expected a JSON-RPC 2.0 message",
      ),
      response: z.never(),
    },
    async (handling) => {
      checkOrigin(handling.http.req.header("origin"), handling.api.env.RIENDA_PUBLIC_URL);
      return (await import("../gateway/server.ts")).answerMcp(handling);
    },
  ),
];
