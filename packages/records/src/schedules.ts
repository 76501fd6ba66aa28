import { FORMAT } from "@rienda/core";
import type { DocumentPort } from "@rienda/engine/ports";
import { decode } from "@rienda/engine/store/format";
import { digest } from "@rienda/protocol";

/** Longer than any replica takes to act on a time. */
const CHOICE_KEPT_MS = 86_400_000;

/** What replicas must agree on to fire a schedule once. */
export class Schedules {
  readonly #documents: DocumentPort;

  constructor(documents: DocumentPort) {
    this.#documents = documents;
  }

  /** The time up to which a schedule has been dealt with, and the store's time. One that is new, or has new times, starts now. */
  async position(
    name: string,
    times: string,
    readTime: () => Promise<number>,
  ): Promise<{ through: number; now: number }> {
    const text = await this.#documents.get("trigger", digest([name]));
    const mark =
      text === undefined ? undefined : decode<{ times: string; through: number }>(text, `The trigger ${name}`);
    // The time is read after the mark, so a mark in the future can only come from a wrong clock. Going back is safe,
    // because a time that has had its task gets no second one.
    const now = await readTime();
    if (mark?.times === times && mark.through <= now) return { through: mark.through, now };
    await this.markDone(name, times, now);
    return { through: now, now };
  }

  markDone(name: string, times: string, through: number): Promise<void> {
    const text = JSON.stringify({ format: FORMAT, times, through });
    return this.#documents.write([{ kind: "trigger", id: digest([name]), text }]);
  }

  /** The unfinished task for which this time is skipped, or `null` if it runs. The first replica's word holds for all. */
  async agreeOn(name: string, time: number, unfinished: string | null): Promise<string | null> {
    const id = digest([name, time]);
    await this.#documents.write([
      { kind: "trigger", id, text: unfinished ?? "", onlyIfNew: true, forMs: CHOICE_KEPT_MS },
    ]);
    return (await this.#documents.get("trigger", id)) || null;
  }
}
