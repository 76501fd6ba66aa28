import { isFinal, MAX_EARLIER_TASKS, type TaskState, threadOf } from "@rienda/core";
import type { Redis } from "ioredis";
import { idOfMember, indexKey } from "./indexes.ts";
import { keys } from "./keys.ts";
import type { Write } from "./scripts.ts";

/** The thread whose line this change joins or leaves, if any. */
export function lineChangedBy(before: TaskState | undefined, after: TaskState): string | null {
  const wasInside = before !== undefined && !isFinal(before);
  return wasInside === isFinal(after) ? threadOf(after) : null;
}

/** These go last in a commit, so that its own score in `due` cannot undo the wake-up. */
export function lineWrites(before: TaskState | undefined, after: TaskState): Write[] {
  const changed = lineChangedBy(before, after);
  const thread = after.isInLine ? threadOf(after) : changed;
  if (!thread) return [];
  const line = keys.line(thread);
  const move = isFinal(after) ? ["LREM", line, 0, after.id] : ["RPUSH", line, after.id];
  return [...(changed ? [move] : []), ["WAKE_FIRST", line, keys.due]];
}

/** The order of each thread's tasks. A task that is first stays so until it ends, so no commit need check that. */
export class Threads {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  first(thread: string): Promise<string | null> {
    return this.#redis.lindex(keys.line(thread), 0);
  }

  /** If the task is in line and first: the latest tasks of its thread that have ended, oldest first. */
  async earlierThan(state: TaskState | undefined): Promise<string[] | undefined> {
    const thread = state?.isInLine && threadOf(state);
    if (!thread || (await this.first(thread)) !== state.id) return undefined;
    const index = indexKey("tasks", ["thread", thread]);
    const count = MAX_EARLIER_TASKS + (await this.#redis.llen(keys.line(thread)));
    // The line is read last, so that a task submitted in between is not taken for one that has ended.
    const [members, line] = await Promise.all([
      this.#redis.zrevrangebylex(index, "+", "-", "LIMIT", 0, count),
      this.#redis.lrange(keys.line(thread), 0, -1),
    ]);
    const unfinished = new Set(line);
    const ended = members.map(idOfMember).filter((id) => !unfinished.has(id));
    return ended.slice(0, MAX_EARLIER_TASKS).reverse();
  }
}
