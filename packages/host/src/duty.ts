import { setTimeout as delay } from "node:timers/promises";
import type { Duty } from "@rienda/engine";
import { messageOf } from "@rienda/protocol";
import type { Logger } from "@rienda/telemetry";

/** Runs a background duty now and then again and again, never twice at once, until disposed of. */
export function startDuty({ name, everyMs, runOnce }: Duty, log: Logger): Disposable {
  const stop = new AbortController();
  async function loop(): Promise<void> {
    while (!stop.signal.aborted) {
      await runOnce().catch((error: unknown) => {
        if (!stop.signal.aborted)
          log.error({ duty: name, reason: messageOf(error) }, "A background duty failed; it will run again.");
      });
      await delay(everyMs, undefined, { signal: stop.signal }).catch(() => {});
    }
  }
  void loop();
  return { [Symbol.dispose]: () => stop.abort() };
}
