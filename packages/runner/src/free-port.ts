import { randomInt } from "node:crypto";
import { createServer } from "node:net";

// Below the range that the system gives to outgoing connections, so that none takes the port while its owner restarts.
const [LOWEST, HIGHEST] = [12_000, 32_000];

/** A loopback port that nothing is listening on. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(LOWEST, HIGHEST);
    const server = createServer();
    const failure = await new Promise<NodeJS.ErrnoException | undefined>((resolve) => {
      server.once("error", resolve).listen(port, "127.0.0.1", () => server.close(() => resolve(undefined)));
    });
    if (!failure) return port;
    if (failure.code !== "EADDRINUSE") throw failure;
  }
}
