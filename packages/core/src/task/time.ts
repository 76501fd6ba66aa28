import { WARNING_SHARE } from "../budget.ts";
import { activeMs, queuedSince, type TaskState } from "./state.ts";

// A worker commits nothing when it takes a job, so the store cannot tell a queued job from a running one. The worker
// therefore says when it took the job, and the wait before that is credited back to the time budget.

/** A shorter wait is not worth an event, and counts against the time budget. */
const SHORTEST_WAIT = { ms: 1000, shareOfBudget: 0.01 };

/** How long the task's next job waited in a queue, if a worker took it at this time. */
export function waitedMs(state: TaskState, takenAt: number): number {
  const waited = takenAt - (queuedSince(state) ?? takenAt);
  return waited >= Math.min(SHORTEST_WAIT.ms, state.budget.seconds * 1000 * SHORTEST_WAIT.shareOfBudget) ? waited : 0;
}

/** When the time budget reaches its warning, or after that its end, assuming no wait in a queue meanwhile. */
export function nextTimeMark(state: TaskState): number | null {
  if (state.activeSince === null) return null;
  const share = state.warnedOf.includes("seconds") ? 1 : WARNING_SHARE;
  return Math.ceil(state.activeSince + state.budget.seconds * share * 1000 - activeMs(state, state.activeSince));
}
