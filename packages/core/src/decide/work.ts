import type { Judgement } from "@rienda/protocol";
import { type Call, JUDGEABLE } from "../task/call.ts";
import type { Command } from "../task/commands.ts";
import type { Effect } from "../task/effect.ts";
import { effectOfCall, findCall, type TaskState } from "../task/state.ts";
import { isGranted } from "../verdict.ts";
import { type Judged, readAuthority } from "./calls.ts";

/** What a tool worker must run now. A worker calls a tool's `execute` only when it is given a `Work`. */
export type Work =
  | { type: "read"; call: Call; judgement: Judgement; approvedBy: string }
  /** The call is about to be parked, and its reviewers are owed a `Briefing`, or the origins of its values. */
  | { type: "brief" }
  /** `deadline` is `null` if the claim was already closed. The worker then only reports that it did not start. */
  | { type: "effect"; effect: Effect; token: string; deadline: number | null };

/** The read, if it may run with no commit first. */
export function readAtOnce(state: TaskState, call: Call, judged: Judged): Work | undefined {
  const approvedBy = readAuthority(state, call, judged);
  return approvedBy === undefined ? undefined : { type: "read", call, judgement: judged.judgement, approvedBy };
}

/**
 * The work that the command's sender must do once this state is stored. It is derived from the state and not from the
 * events, because a command whose reply was lost is sent again, and then produces no events.
 */
export function workFor(state: TaskState, command: Command): Work | undefined {
  if (command.type !== "judge") return undefined;
  const { toolCallId, seq, terms } = command;
  const effect = effectOfCall(state, toolCallId);
  // Only the attempt that minted the token knows it, so no other attempt is ever told to run under this claim.
  if (effect?.unreported.some(({ token }) => token === terms.token)) {
    const deadline = effect.terms.token === terms.token ? effect.deadline : null;
    return { type: "effect", effect, token: terms.token, deadline };
  }
  // A read that had to commit its share or its callback first is still owed to the same job.
  const call = findCall(state, toolCallId);
  const isOwed = call !== undefined && JUDGEABLE.some((phase) => phase === call.phase) && call.seq === seq;
  if (!isOwed) return undefined;
  // Only the stored verdict shows a grant, and its commit had that grant as a condition.
  const judgement = call.judgement && isGranted(call.judgement.verdict) ? call.judgement : command.judgement;
  const isOwedMore = command.briefing === "owed" || command.provenance === "owed";
  return readAtOnce(state, call, { ...command, judgement }) ?? (isOwedMore ? { type: "brief" } : undefined);
}
