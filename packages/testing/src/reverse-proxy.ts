import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";
import type { LoopbackServer } from "./http-server.ts";

/** Sends each request to the next of some loopback ports. As nginx does by default, it replaces the Host header. */
export async function reverseProxy(ports: () => number[], prefix = ""): Promise<LoopbackServer> {
  let turn = 0;
  const server = createServer({ keepAliveTimeout: 120_000 }, (incoming, outgoing) => {
    if (!incoming.url?.startsWith(`${prefix}/`)) return void outgoing.writeHead(404).end();
    const port = ports()[turn++ % ports().length];
    const headers = { ...incoming.headers, host: `127.0.0.1:${port}` };
    const path = incoming.url.slice(prefix.length);
    const upstream = request({ host: "127.0.0.1", port, method: incoming.method, path, headers }, (answer) => {
      // The browser may have left before the answer came.
      if (outgoing.destroyed) return void answer.destroy();
      outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      pipeline(answer, outgoing, () => {});
    });
    incoming.pipe(upstream.on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
    },
  };
}
