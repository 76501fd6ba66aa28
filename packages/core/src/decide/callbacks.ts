import type { Observed, Outcome, RunOutcome } from "@rienda/protocol";
import { failure, formatDuration, success } from "@rienda/protocol";
import { callsDue } from "../call/open-calls.ts";
import { callbackId } from "../ids.ts";
import type { Call, OpenCallback } from "../task/call.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import type { Effect } from "../task/effect.ts";
import { idsOf, isOpen, unsettledConflicts } from "../task/effect.ts";
import { heardBodyOf, pollDelayMs } from "../task/evolve-callback.ts";
import { findEffect } from "../task/state.ts";
import type { Decider } from "./decider.ts";
import { recordConflict, settle } from "./effects.ts";
import { doubt } from "./retries.ts";

// A tool with a callback only starts its work, so its return value proves nothing. The callback, an operator or
// `reconcile` ends the call. Before the deadline, only the first two can say that the effect did not happen.

/** The callback is stored before the tool runs, because it may arrive before the tool has returned. */
export function openCallback(
  decider: Decider,
  { id: toolCallId }: Call,
  { judgement, callbackLock }: CommandOf<"judge">,
): void {
  const { callbackMs: forMs } = judgement;
  if (!forMs) return;
  if (!callbackLock) throw new Error(`The judgement of ${toolCallId} has a callback, but no lock for it.`);
  decider.emit("callback.opened", { toolCallId, callbackId: callbackId(toolCallId, callbackLock), forMs });
}

export function observedOfRead({ value, flaw }: Extract<RunOutcome, { kind: "returned" }>): Observed {
  return flaw ? failure("tool_error", `The result does not fit the tool's outputSchema: ${flaw}`) : success(value);
}

/** The outcome that the ledger assumes for the try that handed out this callback, if it assumes one. */
function assumedOf(effect: Effect, callbackId: string): Outcome | undefined {
  // A newer try has been claimed, which happens only once the earlier try counts as not having happened.
  if (effect.callback?.id !== callbackId) return "did_not_happen";
  return isOpen(effect) ? undefined : effect.status === "done" ? "happened" : "did_not_happen";
}

function proofIn({ outcome }: CommandOf<"callBack">): Outcome {
  return outcome.kind === "refused" ? "did_not_happen" : "happened";
}

/** Whether the callback opens a new conflict, as when a bank returns a payment. */
export function contradictsLedger(effect: Effect, command: CommandOf<"callBack">): boolean {
  const proof = proofIn(command);
  if (effect.heardBodies?.includes(heardBodyOf(command))) return false;
  if (unsettledConflicts(effect).some(({ outcome }) => outcome === proof)) return false;
  return (assumedOf(effect, command.callbackId) ?? proof) !== proof;
}

/** The effect, if this is a second use of its callback and contradicts the ledger. */
function contradicted({ state }: Decider, command: CommandOf<"callBack">): Effect | undefined {
  const { settled } = command;
  if (!settled) return undefined;
  const effect = findEffect(state, settled.effect.id) ?? (state.seq === settled.readAt ? settled.effect : undefined);
  return effect && contradictsLedger(effect, command) ? effect : undefined;
}

/** Trusts whoever has the callback's URL. The first use ends the call; a later one can only open a conflict. */
export function callBack(decider: Decider, command: CommandOf<"callBack">): Refusal | undefined {
  const { callbackId, body, outcome } = command;
  const proof = proofIn(command);
  const effect =
    decider.state.effects.find(({ unheard }) => unheard?.includes(callbackId)) ?? contradicted(decider, command);
  const read = decider.state.calls.find(
    (call) => call.callback?.id === callbackId && call.judgement?.effect === "read",
  );
  const toolCallId = effect?.toolCallId ?? read?.id;
  if (!toolCallId) {
    const message = `The call of ${callbackId} has already ended.`;
    return { code: "callback_settled", message, remedy: "This request changed nothing." };
  }
  const word =
    outcome.kind === "refused" ? { ...outcome, kind: "threw" as const, harmless: true, retryable: false } : outcome;
  const assumed = effect && assumedOf(effect, callbackId);
  const isAwaited = effect && !assumed;
  // The conflict is recorded first, because `callback.received` removes a settled effect from the task's state.
  if (effect && assumed && proof !== assumed)
    recordConflict(decider, effect, proof, { token: callbackId, outcome: word });
  decider.emit("callback.received", { toolCallId, callbackId, body });

  if (isAwaited) settle(decider, effect, proof, { token: effect.terms.token, outcome: word });
  if (!effect)
    decider.observe(toolCallId, word.kind === "threw" ? failure("tool_error", word.message) : observedOfRead(word));
  return undefined;
}

/** Takes a `reconcile` answer while a callback is awaited. Any answer but "happened" means to keep waiting. */
export function reportPoll(
  decider: Decider,
  effect: Effect,
  { seq, outcome, result, sealed, note }: CommandOf<"reportCheck">,
): void {
  const { awaiting, callback, toolCallId } = effect;
  if (!callback || awaiting?.check?.seq !== seq) return;
  if (outcome === "happened") {
    decider.emit("effect.resolved", {
      ...idsOf(effect),
      outcome,
      result,
      ...(sealed && { sealed }),
      by: "reconcile",
      note,
    });
    decider.observe(toolCallId, success(result));
    return;
  }
  const nextInMs = pollDelayMs(awaiting.polls + 1, callback);
  decider.emit("callback.polled", { toolCallId, callbackId: callback.id, note, nextInMs });
}

/** Ends the waits for overdue callbacks. Even an idempotent effect is not retried, since its tool did its part. */
export function applyCallbackDeadlines(decider: Decider): void {
  const silence = ({ forMs }: OpenCallback): string => `No callback came within ${formatDuration(forMs)}.`;
  for (const effect of decider.state.effects) {
    if (effect.awaiting && effect.callback && decider.now >= effect.callback.until)
      doubt(decider, effect, silence(effect.callback));
  }
  for (const call of callsDue(decider.state.calls, decider.now)) {
    if (call.phase === "awaiting" && decider.now >= call.until)
      decider.observe(call.id, failure("timeout", silence(call.callback)));
  }
}
