import { findCall } from "@rienda/core";
import { type Clock, sleep } from "./ports/clock.ts";
import type { Snapshot } from "./snapshot.ts";
import { sizeOfItem } from "./store/outlines.ts";

/** Limits a step with very many calls to about 3 MB of calls a second, which leaves time for other tasks. */
const BYTES_PER_MS = 3000;
const OTHERS_COUNT_FOR_MS = 1000;

/** Throttles the large calls of tasks that are stored as outlines, while this process has other tasks to serve. */
export class Pace {
  readonly #clock: Clock;
  #otherCommitAt = Number.NEGATIVE_INFINITY;
  #line: Promise<void> = Promise.resolve();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  noteCommitted({ isOutline }: Pick<Snapshot, "isOutline">): void {
    if (!isOutline) this.#otherCommitAt = this.#clock.elapsed();
  }

  /** Waits until work on this call may begin. It says whether it waited, since the task may then have changed. */
  async before({ state, isOutline }: Snapshot, toolCallId: string): Promise<boolean> {
    const call = isOutline && this.#hasOthers() ? findCall(state, toolCallId) : undefined;
    if (!call) return false;
    // A call that has no facts yet will be about as large as another of the same tool.
    const like = call.judgement ? call : state.calls.find(({ tool, judgement }) => judgement && tool === call.tool);
    const ms = Math.floor(sizeOfItem(like ?? call) / BYTES_PER_MS);
    if (ms === 0) return false;
    const earlier = this.#line;
    this.#line = earlier.then(() => (this.#hasOthers() ? sleep(this.#clock, ms) : undefined));
    await earlier;
    return true;
  }

  #hasOthers(): boolean {
    return this.#clock.elapsed() - this.#otherCommitAt < OTHERS_COUNT_FOR_MS;
  }
}
