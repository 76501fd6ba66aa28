import { setTimeout as delay } from "node:timers/promises";
import type { Store } from "@rienda/engine";
import { RiendaError } from "@rienda/protocol";
import type { Logger } from "@rienda/telemetry";
import { startDuty } from "./duty.ts";

const LONGEST_BEAT_MS = 1000;
/** A store that is slow to answer must not hold up a shutdown. */
const SIGN_OFF_MS = 1000;

/**
 * Writes to the store every second, so that this process soon notices if the store goes back in time, and a backup
 * shows that services were running. Disposing of it marks a clean stop.
 */
export function keepHistory(store: Store, log: Logger, onOtherStore: (error: RiendaError) => void): AsyncDisposable {
  const { adapter, writer, leaseMs } = store;
  async function runOnce(): Promise<void> {
    try {
      if (store.isOpen) await writer.beat();
    } catch (error) {
      if (error instanceof RiendaError && error.code === "other_store") onOtherStore(error);
      else if (!adapter.isUnavailable(error)) throw error;
    }
  }
  const beats = startDuty({ name: "history", everyMs: Math.min(LONGEST_BEAT_MS, leaseMs / 4), runOnce }, log);
  return {
    async [Symbol.asyncDispose]() {
      beats[Symbol.dispose]();
      if (store.isReady)
        await Promise.race([writer.signOff().catch(() => {}), delay(SIGN_OFF_MS, undefined, { ref: false })]);
    },
  };
}
