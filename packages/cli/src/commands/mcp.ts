import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { MAX_TIMER_MS, RiendaError } from "@rienda/protocol";
import { quoteLongNumbers } from "@rienda/protocol/read-json";
import manifest from "../../package.json" with { type: "json" };
import { connect } from "../connection.ts";

/** Serves the API's /mcp on standard input and output, for clients that only start programs. */
export async function mcp(options: { project?: string }): Promise<void> {
  if (options.project) process.chdir(options.project);
  const rienda = connect();
  const { name, roles } = await rienda.me();
  if (!roles.includes("caller") && !roles.includes("admin"))
    throw new RiendaError("forbidden", `The key ${name} may not call tools.`, "Use a key with the role caller.");

  const { url, key } = rienda.connection;
  const upstream = new Client(
    { name: "rienda-mcp", version: manifest.version },
    { versionNegotiation: { mode: "auto" } },
  );
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await upstream.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  // Calls that are still waiting go on in Rienda, and can be rejoined.
  process.stdin.on("close", () => process.exit(0));

  const bridge = (): Server => {
    const server = new Server(
      { name: "rienda", version: manifest.version },
      { capabilities: { tools: {} }, instructions: upstream.getInstructions() },
    );
    server.setRequestHandler("tools/list", async () => ({
      tools: (await upstream.request({ method: "tools/list" })).tools,
    }));
    server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => {
      const { progressToken, ...meta } = params._meta ?? {};
      return upstream.callTool(
        { name: params.name, arguments: params.arguments, _meta: meta },
        {
          signal: mcpReq.signal,
          // How long to wait is the other client's to decide.
          timeout: MAX_TIMER_MS,
          onprogress(progress) {
            if (progressToken === undefined) return;
            mcpReq.notify({ method: "notifications/progress", params: { ...progress, progressToken } }).catch(() => {});
          },
        },
      );
    });
    return server;
  };
  serveStdio(bridge, { transport: new StdioServerTransport(Readable.from(exactMessages())) });
}

/** The MCP library parses each line itself, and would round a long number. */
async function* exactMessages(): AsyncGenerator<Buffer> {
  for await (const line of createInterface({ input: process.stdin })) yield Buffer.from(`${quoteLongNumbers(line)}\n`);
}
