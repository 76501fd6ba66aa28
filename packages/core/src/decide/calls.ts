import { backOffMs, type Failure, failure, type Judgement } from "@rienda/protocol";
import { effectId } from "../ids.ts";
import { lockOfCallback } from "../links.ts";
import { unknownProvenance } from "../origins/provenance.ts";
import { authorityFor, underReview } from "../task/authority.ts";
import { type Call, JUDGEABLE } from "../task/call.ts";
import type { CommandOf } from "../task/commands.ts";
import { fingerprints, ledgerKey } from "../task/ledger.ts";
import { usedOf } from "../task/limits.ts";
import { listKeyOfEarlierTry } from "../task/rekeyed.ts";
import { effectOfCall, findCall, runningEffectOf, type TaskState } from "../task/state.ts";
import { mustFollow, undoingBy } from "../task/task-undo.ts";
import { denialBy, isGranted, underLimits, withRepeatSigns } from "../verdict.ts";
import { ask } from "./approvals.ts";
import { observedOfRead, openCallback } from "./callbacks.ts";
import type { Decider } from "./decider.ts";
import { refuseEdit } from "./edits.ts";
import { obstacleToClaim } from "./freeing.ts";
import { withGrants } from "./grants.ts";
import { blockerOf, duplicateOf, heldInFormerScope, holderInTheWay, repeatSignsOf } from "./keys.ts";
import { suspectKey } from "./lost-history.ts";
import { waitIfPaused } from "./pauses.ts";
import { doubt, doubtIfHistoryLost, giveUp, MAX_TRIES, retry, retryOrGiveUp } from "./retries.ts";

/**
 * How long a verdict that read `now` can let a call run. A worker can be held up between judging a call and claiming it, as
 * when the store is away. A freeze may have begun meanwhile, so the call is then judged again. A verdict that only parks
 * the call stays good, or a call with a slow preview would never be parked.
 */
const TIMED_VERDICT_MS = 2000;

export const REJECTED_BEFORE: Failure = failure(
  "rejected",
  "A person already rejected this same action in this task, so it was not run. Do not try it again.",
);

/**
 * The worker could not reach a verdict: the tool is gone, the arguments are invalid, or a hook failed. If people had
 * approved the call, the task gets a warning, because they would otherwise believe that it ran.
 */
export function refuseCall(decider: Decider, command: CommandOf<"refuseCall">): void {
  const call = decider.owedCall(command, ...JUDGEABLE);
  if (!call) return;
  giveUp(decider, call, command.failure);
  if (call.approval?.status !== "approved" || findCall(decider.state, call.id)) return;
  const message = `An approved call of ${call.tool} was not run. ${command.failure.observation.error.message}`;
  decider.warn({ code: "approved_call_not_run", message });
}

/**
 * A call waits while its tool cannot load. Ending it would let a broken deploy use up an approval, and the task succeed
 * with its work undone.
 */
export function stall(decider: Decider, command: CommandOf<"stall">): void {
  const call = decider.owedCall(command, "ready");
  if (!call) return;
  decider.emit("call.stalled", { toolCallId: call.id, tool: call.tool });
  decider.warn({
    code: "tool_not_loaded",
    message: `The tool ${call.tool} failed to load, so its call waits until it does. "rienda tools" shows the error.`,
  });
}

/** The tool loads again. Its code may have changed, so the call goes back to be judged, never straight to a run. */
export function unstall(decider: Decider, command: CommandOf<"unstall">): void {
  if (decider.owedCall(command, "stalled")) decider.emit("call.woken", { toolCallId: command.toolCallId });
}

/** What a person rejected stays rejected for the whole task. Otherwise a model could ask until someone says yes. */
export function wasRejected(state: TaskState, call: Call, judgement: Judgement | null): boolean {
  return (
    state.rejected.length > 0 && fingerprints({ ...call, judgement }).some((print) => state.rejected.includes(print))
  );
}

export type Judged = Pick<CommandOf<"judge">, "judgement" | "callbackLock">;

/**
 * Who authorises a read that may run with no commit first. A read changes nothing, so it needs no claim, and its
 * verdict is stored with its result. Anything but a read must get `undefined` here, or a crash could repeat it.
 */
export function readAuthority(state: TaskState, call: Call, { judgement, callbackLock }: Judged): string | undefined {
  if (judgement.effect !== "read" || wasRejected(state, call, judgement)) return undefined;
  // A deploy may have declared the tool a read while an effect of this call was open.
  if (runningEffectOf(state, call.id)) return undefined;
  // A read under a limit must first commit its share, or many parallel reads could exceed the limit together. A read
  // with a callback must first commit too, so that this try's callback is known when it arrives.
  const hasCallback = call.callback && lockOfCallback(call.callback.id) === callbackLock;
  const needsCommit = (judgement.charges && !call.hasReserved) || (judgement.callbackMs && !hasCallback);
  return needsCommit ? undefined : authorityFor(call, judgement);
}

/**
 * Acts on a fresh verdict. The order matters: a denial or a rejection beats everything, a held key beats an approval,
 * and only then is the effect claimed, unless it is paused. The verdict, the share of the limits and the claim go into
 * one commit, so no tool runs on a part of them.
 *
 * Another try of an idempotent effect is judged here too. It already has its key, its share and its callback. An earlier
 * try may have happened, so whatever stops this one leaves the effect in doubt.
 */
export function judge(decider: Decider, command: CommandOf<"judge">): void {
  const call = decider.owedCall(command, ...JUDGEABLE);
  if (!call) return;
  const { id: toolCallId, tool } = call;
  if (readAuthority(decider.state, call, command)) {
    // A worker stores a read's verdict with its result. A caller reports only the result, so its verdict is stored now.
    if (call.phase === "offered") decider.emit("call.judged", { toolCallId, tool, ...command.judgement });
    return;
  }
  const retried = runningEffectOf(decider.state, toolCallId);
  const { contract, key, keyScope, callbackMs } = command.judgement;
  // After a change to its contract, the tool may no longer recognise the retry as a repeat.
  if (retried && (retried.contract !== contract || Boolean(retried.callback) !== Boolean(callbackMs))) {
    doubt(decider, retried, "The tool's contract changed between two tries, and an earlier try gave no result.");
    return;
  }
  const lock = retried?.callback && lockOfCallback(retried.callback.id);
  if (retried && lock && lock !== command.callbackLock) {
    doubt(decider, retried, "The signing key changed between two tries, so the callback's URL would too.");
    return;
  }
  const holder = retried
    ? null
    : holderInTheWay(decider, call, key === null ? undefined : ledgerKey(keyScope ?? tool, key));
  const given = retried ? withNewVerdict(call, command.judgement) : command.judgement;
  // A call whose key is held will not run now. The holder may have used up a limit, which must not get this one denied.
  const isNew = !retried && !holder;
  const hasShare = given.effect === "read" && call.hasReserved;
  const charges = isNew && !hasShare ? (given.charges ?? []) : [];
  const limited = underLimits(given.verdict, charges, (charge) => usedOf(decider.shared, charge));
  const reviewed = underReview(call, { ...given, verdict: limited });
  const asked = withRepeatSigns(reviewed, isNew ? repeatSignsOf(decider, call, command) : {}, key !== null);
  const verdict = withGrants(decider, call, { ...given, verdict: asked });
  // A call that policy allows has not been traced, but it may look like a repeat. Tracing a guarded one needs no reading.
  const isUntraced = call.phase === "offered" && verdict.decision === "ask" && !given.trust;
  const judgement = { ...given, ...(isUntraced && unknownProvenance(call.args)), verdict };
  const isRejected = wasRejected(decider.state, call, judgement);
  if (
    verdict.decision === "deny" &&
    refuseEdit(decider, call, failure("denied", `Policy would deny it. ${verdict.reason}`))
  )
    return;
  if (
    isRejected &&
    refuseEdit(decider, call, failure("rejected", "A person has rejected the same action in this task."))
  )
    return;
  const approvedBy = isRejected ? undefined : authorityFor(call, judgement);
  if (approvedBy && decider.now - (command.judgement.basis?.now ?? decider.now) > TIMED_VERDICT_MS) {
    decider.emit("call.woken", { toolCallId });
    return;
  }
  decider.emit("call.judged", { toolCallId, tool, ...judgement });
  if (holder?.status !== "done") suspectKey(decider, { id: toolCallId, tool, judgement });

  const obstacle = isNew ? (obstacleToClaim(decider, call) ?? heldInFormerScope(decider, call, command)) : undefined;
  if (retried && !approvedBy) {
    const cause = isRejected ? "A person has rejected the same action." : verdict.reason;
    doubt(decider, retried, `An earlier try gave no result, and another is no longer allowed. ${cause}`);
  } else if (verdict.decision === "deny") {
    decider.observe(toolCallId, denialBy(verdict));
  } else if (isRejected || obstacle) {
    decider.observe(toolCallId, obstacle ?? REJECTED_BEFORE);
  } else if (holder?.status === "done") {
    decider.observe(toolCallId, duplicateOf(decider, { ...call, judgement }, holder));
  } else if (holder) {
    decider.cancelApproval(toolCallId, "Another effect holds the same key.");
    decider.emit("call.watching", { toolCallId, ...blockerOf(holder) });
  } else if (approvedBy) {
    const isEffect = judgement.effect !== "read";
    decider.cancelApproval(toolCallId, "The edited arguments need no approval.");
    if (mustFollow(decider.state, toolCallId)) {
      decider.emit("call.following", { toolCallId });
      return;
    }
    if (isEffect && waitIfPaused(decider, call)) return;
    if (charges.length > 0) decider.emit("limit.reserved", { toolCallId, charges });
    const claim = {
      effectId: effectId(toolCallId),
      toolCallId,
      tool,
      key: judgement.key,
      approvedBy,
      ...command.terms,
    };
    if (isEffect && !retried && key !== null)
      listKeyOfEarlierTry(decider.shared, effectOfCall(decider.state, toolCallId), { tool: keyScope ?? tool, key });
    if (isEffect && doubtIfHistoryLost(decider, claim)) return;
    if (!retried) openCallback(decider, call, command);
    if (isEffect) decider.emit("effect.claimed", claim);
  } else if (command.briefing === "owed") {
    // A preview is the tool's own dry run, so a pause holds it back. An undo's briefing only looks up facts.
    if (!undoingBy(decider.state, call)) waitIfPaused(decider, call);
  } else if (command.provenance !== "owed") {
    if (command.briefing) decider.emit("call.briefed", { toolCallId, ...command.briefing });
    ask(decider, call, judgement);
  }
}

/** A retry must be the same request as the first try, so it keeps the first try's key, facts and charges. */
function withNewVerdict({ judgement: first }: Call, fresh: Judgement): Judgement {
  const { verdict, codeHash } = fresh;
  return { ...(first ?? fresh), verdict, ...(codeHash && { codeHash }) };
}

/**
 * Records a read's verdict with its outcome. A read is safe to repeat, so it is never in doubt: it ends or is retried.
 */
export function reportRead(decider: Decider, command: CommandOf<"reportRead">): void {
  const call = decider.owedCall(command, ...JUDGEABLE);
  if (!call) return;
  const { judgement, outcome, durationMs } = command;
  const { id: toolCallId, tool, callback } = call;
  if (call.phase === "ready" && !call.hasReserved && !callback && !isGranted(judgement.verdict))
    decider.emit("call.judged", { toolCallId, tool, ...judgement });

  if (outcome.kind === "returned" && callback && judgement.callbackMs) {
    decider.emit("callback.awaited", { toolCallId, callbackId: callback.id, progress: outcome.value });
  } else if (outcome.kind === "returned") {
    decider.keepImages(toolCallId, outcome);
    decider.observe(toolCallId, observedOfRead(outcome), durationMs);
  } else if (outcome.kind === "timed_out") {
    decider.observe(call.id, failure("timeout", outcome.message), durationMs);
  } else if (outcome.kind !== "threw") {
    retryOrGiveUp(decider, call.id, outcome.message);
  } else if (outcome.retryable && call.errors + 1 < MAX_TRIES) {
    retry(decider, call.id, "error", outcome.message, backOffMs(call.errors + 1));
  } else {
    decider.observe(call.id, failure("tool_error", outcome.message), durationMs);
  }
}
