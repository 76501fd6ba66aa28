import type { Effect } from "../task/effect.ts";
import { beganAt, isFinal } from "../task/state.ts";
import type { Decider } from "./decider.ts";

// A store that has lost history no longer shows all that an older task has done. Any call of such a task may have run
// already, so its effect is put in doubt before it is claimed, and runs only once someone says that it did not happen.

const MAY_HAVE_RUN = "The store lost history while this task was open, so this call may have run already.";

/** The reason for a doubt after lost history. The holder of the key may be lost too, so another call may have run. */
export function mayHaveRun({ key }: Pick<Effect, "key">): string {
  if (key === null) return MAY_HAVE_RUN;
  return `${MAY_HAVE_RUN} The answer is \`happened\` if anything was done under the key ${JSON.stringify(key)}, even by another call or task.`;
}

/** The time of the latest loss of history, if the task began before it. */
export function lossDuring({ state, controls: { historyLostAt } }: Decider): number | undefined {
  return beganAt(state) < historyLostAt ? historyLostAt : undefined;
}

/** Like `lossDuring`, but `undefined` if someone has checked this effect since the loss. */
export function unclearedLoss(decider: Decider, effect: Effect | undefined): number | undefined {
  const lostAt = lossDuring(decider);
  return lostAt !== undefined && lostAt > (effect?.clearedOfLossAt ?? 0) ? lostAt : undefined;
}

/** Warns that the task may have run calls that it now rejects or denies. It waits until the loss's pause ends. */
export function warnOfLoss(decider: Decider): void {
  const { state, controls } = decider;
  if (isFinal(state) || state.createdAt >= controls.historyLostAt) return;
  if (controls.pauses.some(({ lostHistory }) => lostHistory)) return;
  const message = "The store lost history while this task was open, so it may have done more than its journal shows.";
  decider.warn({ code: "history_lost", message });
}
