import { setTimeout as delay } from "node:timers/promises";
import { FORMAT } from "@rienda/core";
import { type Adapter, channels, type Log } from "@rienda/engine/ports";
import { decode } from "@rienda/engine/store/format";
import { type Finding, isJsonObject, messageOf, parseJson } from "@rienda/protocol";

/** It names a file on the worker's own disk and holds no code, so that writing to the store is no way to run any. */
export interface Trial {
  file: string;
  pool: string;
}

export interface TrialResult {
  errors: Finding[];
  warnings: Finding[];
}

const ASK_EVERY_MS = 100;
const KEPT_MS = 60_000;

/** The API runs no tool, so it asks a tool worker whether a draft loads. The first answer counts. */
export class Trials {
  readonly #adapter: Adapter;
  readonly #log: Log;

  constructor(adapter: Adapter, log: Log) {
    this.#adapter = adapter;
    this.#log = log;
  }

  /** `undefined` if no worker has answered when the signal fires. */
  async ask(trial: Trial, signal: AbortSignal): Promise<TrialResult | undefined> {
    while (!signal.aborted) {
      // Again and again, because a hint may be lost.
      this.#adapter.hints.publish(channels.trials, JSON.stringify(trial));
      await delay(ASK_EVERY_MS);
      const text = await this.#adapter.documents.get("trial", trial.file);
      if (text !== undefined) return decode<{ result: TrialResult }>(text, trial.file).result;
    }
    return undefined;
  }

  /** `load` gives `undefined` for a trial that is another pool's. */
  answer(load: (trial: Trial) => Promise<TrialResult | undefined>): Disposable {
    const { hints, documents } = this.#adapter;
    const taken = new Set<string>();
    return hints.subscribe(channels.trials, async (message) => {
      const { file, pool } = [parseJson(message ?? "")].find(isJsonObject) ?? {};
      if (typeof file !== "string" || typeof pool !== "string" || taken.has(file)) return;
      taken.add(file);
      setTimeout(() => taken.delete(file), KEPT_MS).unref();
      try {
        const result = await load({ file, pool });
        const text = JSON.stringify({ format: FORMAT, result });
        if (result) await documents.write([{ kind: "trial", id: file, text, onlyIfNew: true, forMs: KEPT_MS }]);
      } catch (error) {
        this.#log.error({ reason: messageOf(error) }, "A draft could not be tried.");
      }
    });
  }
}
