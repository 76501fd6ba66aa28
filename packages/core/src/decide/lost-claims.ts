import { digest, type RunOutcome, success } from "@rienda/protocol";
import { effectId, lostCallId, stepOfCall } from "../ids.ts";
import type { Call } from "../task/call.ts";
import type { CommandOf } from "../task/commands.ts";
import { type Effect, entryOf, idsOf } from "../task/effect.ts";
import { findCall, findEffect, type TaskState } from "../task/state.ts";
import type { Decider } from "./decider.ts";
import { endTry, heedLateResult, LATE_RESULT, proofIn, reportEffect } from "./effects.ts";
import { doubt } from "./retries.ts";

// A failover can take back a claim whose tool has already started. Its worker is then the only one who knows of that
// try, so its report must reach the ledger. Otherwise the effect has no record, and its key is free for a repeat.

/** The first word of a try whose claim is not in the journal. Whatever follows it is an ordinary report. */
export function reportLostClaim(
  decider: Decider,
  { claim, ...given }: CommandOf<"reportLostClaim">,
  stored: Effect | undefined,
): void {
  const outcome = unproven(claim, given.outcome);
  const { token } = claim.terms;
  const existing = findEffect(decider.state, claim.id) ?? stored;
  const isKnown = existing?.terms.token === token || existing?.unreported.some((open) => open.token === token);
  if (isKnown || decider.state.lostClaims?.includes(token)) {
    reportTry(decider, { type: "reportEffect", effectId: claim.id, token, outcome: given.outcome, durationMs: 0 });
    return;
  }
  if (outcome.kind === "not_started" || proofIn(outcome, claim) === "did_not_happen") return;

  const fresh: Effect = { ...claim, status: "running", tries: 0, resolution: null, conflicts: [] };
  if (mayUseOwnId(decider.state, claim, existing)) {
    recover(decider, existing ?? fresh, claim, outcome);
  } else {
    const toolCallId = lostCallId(claim.toolCallId, (decider.state.lostClaims?.length ?? 0) + 1);
    recover(decider, { ...fresh, id: effectId(toolCallId), toolCallId }, claim, outcome);
  }
}

/** A worker's report of a try. One whose claim was lost is found by its token, since its entry may have another id. */
export function reportTry(decider: Decider, report: CommandOf<"reportEffect">): void {
  const { token, outcome } = report;
  if (!decider.state.lostClaims?.includes(token)) {
    reportEffect(decider, report);
    return;
  }
  const effect = decider.state.effects.find(({ unreported }) => unreported.some((open) => open.token === token));
  if (!effect) return;
  if (outcome.kind === "returned" && !effect.callback)
    recover(decider, effect, { terms: { ...effect.terms, token } }, outcome);
  else if (effect.terms.token === token) reportEffect(decider, { ...report, effectId: effect.id });
  // Its error says nothing about the entry's other tries.
  else endTry(decider, effect, report);
}

/**
 * Ids come from a call's step and position, so a step that is taken again after a failover gives the same ids to what
 * may be other actions. A lost claim must never end such a call, or share an entry with it.
 */
function mayUseOwnId(state: TaskState, claim: Effect, existing: Effect | undefined): boolean {
  const isSame = ({ tool, args }: Call | Effect): boolean => tool === claim.tool && digest(args) === digest(claim.args);
  const call = findCall(state, claim.toolCallId);
  if (call && !isSame(call)) return false;
  if (existing) return isSame(existing) && existing.key === claim.key;
  const isYetToCome =
    stepOfCall(claim.toolCallId) > state.usage.steps ||
    state.backlog.some(({ toolCallId }) => toolCallId === claim.toolCallId);
  return !isYetToCome;
}

/** A tool with a callback that has returned has only started its work, which goes on as after a time-out. */
function unproven({ callback }: Effect, outcome: RunOutcome): RunOutcome {
  return callback && outcome.kind === "returned"
    ? { kind: "timed_out", message: "Its callback has not come." }
    : outcome;
}

function recover(
  decider: Decider,
  effect: Effect,
  claim: Pick<Effect, "terms" | "callback">,
  outcome: RunOutcome,
): void {
  const { terms, callback } = claim;
  const isInState = findEffect(decider.state, effect.id) !== undefined;
  const isNew = effect.tries === 0;
  const word = { ...idsOf(effect), terms, how: outcome.kind, ...(!isInState && { entry: entryOf(effect) }) };

  if (outcome.kind !== "returned") {
    decider.emit("effect.recovered", { ...word, outcome: "unknown", result: null, ...(callback && { callback }) });
    // A try that is under way keeps its claim, and an effect that is known to have happened is in no doubt.
    const recovered = findEffect(decider.state, effect.id);
    if (recovered?.status !== "running" || recovered.terms.token !== terms.token) return;
    decider.cancelApproval(effect.toolCallId, "The call has already run, with no result.");
    doubt(decider, recovered, `The store lost this claim after its tool had started. ${outcome.message}`);
    return;
  }

  const proof = { ...idsOf(effect), outcome: "happened", result: outcome.value } as const;
  decider.emit("effect.recovered", { ...word, ...proof });
  decider.warn({
    code: "effect_conflict",
    message: `The store lost a claim of effect ${effect.id}, whose tool ran all the same. Check it in the outside system.`,
  });
  if (isNew) {
    decider.emit("effect.settled", { ...proof, token: terms.token });
  } else if (effect.status === "in_doubt") {
    decider.emit("effect.resolved", { ...proof, by: LATE_RESULT, note: null });
  } else {
    heedLateResult(decider, effect.id);
    return;
  }
  decider.cancelApproval(effect.toolCallId, "The call has already run.");
  decider.observe(effect.toolCallId, success(outcome.value));
}
