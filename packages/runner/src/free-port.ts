import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

// Below the range that the system gives to outgoing connections, so that none takes the port while its owner restarts.
const [LOWEST, HIGHEST] = [12_000, 32_000];

/**
 * A loopback TCP port that nothing is listening on. While this process lives, no other call here or in another process
 * gets it, even when its server is down: the UDP port of the same number is held as a reservation.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(LOWEST, HIGHEST);
    const reservation = createSocket("udp4").unref();
    try {
      await once(reservation.bind(port, "127.0.0.1"), "listening");
      const probe = createServer().listen(port, "127.0.0.1");
      await once(probe, "listening");
      await probe[Symbol.asyncDispose]();
      return port;
    } catch (error) {
      reservation.close();
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}
