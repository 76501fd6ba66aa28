import { mintToken } from "@rienda/core";
import { keys } from "./keys.ts";
import type { Records } from "./records.ts";
import type { Scripts } from "./scripts.ts";
import { dueWrite, erasureOf, isRetirable } from "./writes.ts";

/** What the sweeper and retention ask of the store. */
export class Upkeep {
  readonly #scripts: Scripts;
  readonly #records: Records;

  constructor(scripts: Scripts, records: Records) {
    this.#scripts = scripts;
    this.#records = records;
  }

  overdue(offset: number, count: number): Promise<string[]> {
    return this.#scripts.olderThan(keys.due, 0, offset, count);
  }

  finishedBefore(ageMs: number, offset: number, count: number): Promise<string[]> {
    return this.#scripts.olderThan(keys.finished, ageMs, offset, count);
  }

  /** Drops the entries of a task that does not exist, as after its keys were deleted by hand. */
  async forget(taskId: string): Promise<void> {
    const writes = [dueWrite(taskId, null), ["ZREM", keys.finished, taskId]];
    await this.#scripts.commit({ taskId, id: mintToken(), expectedSeq: 0, guards: new Map(), writes });
  }

  /** Deletes a finished task, unless it has been resumed or has changed in the meantime. */
  async erase(taskId: string): Promise<void> {
    const state = await this.#records.get("tasks", taskId);
    if (!state) return this.forget(taskId);
    if (!isRetirable(state)) return;
    const writes = erasureOf(state, await this.#records.ofTask(taskId));
    await this.#scripts.commit({ taskId, id: mintToken(), expectedSeq: state.seq, guards: new Map(), writes });
  }
}
