import { digest } from "@rienda/protocol";
import type { TaskState } from "./state.ts";

/** How many earlier tasks of its thread a task can see. */
export const MAX_EARLIER_TASKS = 50;

/** A thread belongs to one owner: two owners who choose the same `threadId` share nothing. */
export function threadOf({ owner, threadId }: Pick<TaskState, "owner" | "threadId">): string | null {
  return threadId === null ? null : digest([owner, threadId]);
}
