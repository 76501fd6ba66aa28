import type { Judgement } from "@rienda/protocol";
import type { Call } from "../task/call.ts";
import type { Command } from "../task/commands.ts";
import type { Effect } from "../task/effect.ts";
import { effectOfCall, findCall, type TaskState } from "../task/state.ts";
import { readAuthority } from "./calls.ts";

/** What a tool worker is to run now. No tool runs except on one of these. */
export type Work =
  | { type: "read"; call: Call; judgement: Judgement; approvedBy: string }
  /** `deadline` is `null` if the claim was closed before its worker heard of it, which then has only that to report. */
  | { type: "effect"; effect: Effect; token: string; deadline: number | null };

/** The read, if it may run with no commit first. */
export function readAtOnce(state: TaskState, call: Call, judgement: Judgement): Work | undefined {
  const approvedBy = readAuthority(state, call, judgement);
  return approvedBy === undefined ? undefined : { type: "read", call, judgement, approvedBy };
}

/**
 * The work that a command's giver has once this state is stored. It goes by the state and not by the events, because a
 * command is given again when the answer to its commit was lost, and then decides nothing new.
 */
export function workFor(state: TaskState, command: Command): Work | undefined {
  if (command.type !== "judge") return undefined;
  const { toolCallId, seq, terms } = command;
  const effect = effectOfCall(state, toolCallId);
  // The token is known to one attempt alone, so no other attempt is ever told to run under this claim.
  if (effect?.unreported.some(({ token }) => token === terms.token)) {
    const deadline = effect.terms.token === terms.token ? effect.deadline : null;
    return { type: "effect", effect, token: terms.token, deadline };
  }
  // A read under a limit, or with a callback, is still owed to the same job once that has been stored.
  const call = findCall(state, toolCallId);
  const isOwed = call?.phase === "ready" && call.seq === seq;
  return isOwed ? readAtOnce(state, call, command.judgement) : undefined;
}
