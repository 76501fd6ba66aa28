import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, RiendaError } from "@rienda/protocol";

/** Resolves with the port. `variable` is the setting that chose it, for the error. */
export function listen(server: Server, host: string, port: number, variable: string): Promise<number> {
  return new Promise((resolve, reject) => {
    server.once("error", (error) => {
      reject(
        new RiendaError(
          "cannot_listen",
          `Cannot listen on ${host}:${port}: ${messageOf(error)}.`,
          `Stop what uses the port, or set ${variable}.`,
        ),
      );
    });
    server.listen({ host, port, backlog: 4096 }, () => resolve((server.address() as AddressInfo).port));
  });
}

export function healthServer(isReady: () => boolean): Server {
  return createServer((request, response) => {
    const status = request.url === "/healthz" ? 200 : request.url === "/readyz" ? (isReady() ? 200 : 503) : 404;
    response.writeHead(status, { "content-type": "application/json" });
    response.end(JSON.stringify({ status: { 200: "ok", 503: "not_ready", 404: "not_found" }[status] }));
  });
}
