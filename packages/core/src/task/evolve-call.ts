import type { EventOf, EventType, Judgement, TaskEvent } from "@rienda/protocol";
import { replaced } from "../call/open-calls.ts";
import { matchesGlob } from "../glob.ts";
import { awaitsFacts, readAs } from "./approval.ts";
import { type Call, type CallBase, FIRST_OFFER, inPhase, type Phase, questionOf } from "./call.ts";
import { copiedFromAfter } from "./copies.ts";
import { type ApprovalEvent, evolveApproval, isApprovalEvent, movedFactsOf } from "./evolve-approval.ts";
import { type CallbackEvent, isCallbackEvent } from "./evolve-callback.ts";
import { type EffectEvent, effectAfter, isEffectEvent } from "./evolve-effect.ts";
import { failedEffectsAfter } from "./failed-effects.ts";
import { fingerprints } from "./ledger.ts";
import { evolveQuestion, isQuestionEvent } from "./question.ts";
import { withMarkOf } from "./repeats.ts";
import { findCall, runningEffectOf, type TaskState } from "./state.ts";
import { withUndoStep } from "./task-undo.ts";

type Subject = "call" | "limit" | "approval" | "question" | "effect" | "callback";
type CallEvent = EventOf<Extract<EventType, `${Subject}.${string}`>>;

/** The task after an event about one of its calls, or about that call's approval, question, effect or callback. */
export function applyToCall(state: TaskState, event: CallEvent): TaskState {
  if (isApprovalEvent(event)) return applyToApproval(state, event);
  if (isEffectEvent(event)) return applyToEffect(state, event);
  if (isCallbackEvent(event)) return applyToCallback(state, event);
  if (isQuestionEvent(event)) {
    const question = evolveQuestion(questionOf(openCall(state, event)), event);
    return enter(state, event.data.toolCallId, { phase: "questioning", question });
  }
  const at = Date.parse(event.at);
  switch (event.type) {
    case "call.backlogged":
      return { ...state, backlog: [...state.backlog, event.data] };
    case "call.requested":
      return requested(state, event);
    case "call.judged": {
      const { toolCallId, tool: _tool, ...judgement } = event.data;
      const { approval } = openCall(state, event);
      const { origins, trust } = judgement;
      const ofEdit = approval?.beforeEdit && {
        approval: { ...approval, ...readAs(judgement), ...(origins && { origins }), ...(trust && { trust }) },
      };
      return changeCall(state, toolCallId, { judgement, ...ofEdit });
    }
    case "call.briefed": {
      const { toolCallId, ...briefing } = event.data;
      return changeCall(state, toolCallId, { judgement: { ...judgementOf(state, event), briefing } });
    }
    case "call.following":
      return enter(state, event.data.toolCallId, { phase: "following" });
    case "call.reconsidered": {
      const { toolCallId, verdict } = event.data;
      return changeCall(state, toolCallId, { judgement: { ...judgementOf(state, event), verdict } });
    }
    case "limit.reserved":
      return changeCall(state, event.data.toolCallId, { hasReserved: true });
    case "call.gated": {
      const { toolCallId, ...flag } = event.data;
      const gated: Phase = { phase: "gated", seq: event.seq, notBefore: at, judgement: judgementOf(state, event) };
      return enter(changeCall(state, toolCallId, flag), toolCallId, gated);
    }
    case "call.stalled": {
      const call = openCall(state, event);
      return enter(state, call.id, {
        phase: "stalled",
        seq: call.seq,
        notBefore: call.phase === "ready" ? call.notBefore : at,
      });
    }
    case "call.watching": {
      const { toolCallId, ...blocker } = event.data;
      return enter(state, toolCallId, { phase: "watching", judgement: judgementOf(state, event), blocker });
    }
    case "call.paused": {
      const { toolCallId, pauseId: id, until } = event.data;
      const pause = { id, since: at, ...(until && { until: Date.parse(until) }) };
      return enter(state, toolCallId, { phase: "paused", pause });
    }
    case "call.woken":
      return enter(state, event.data.toolCallId, ready(state, event.data.toolCallId, event));
    case "call.retried": {
      const { toolCallId, delayMs, cause = "loss" } = event.data;
      const { losses, errors } = openCall(state, event);
      const counts = { losses: losses + Number(cause === "loss"), errors: errors + Number(cause === "error") };
      return enter(changeCall(state, toolCallId, counts), toolCallId, ready(state, toolCallId, event, delayMs));
    }
    case "call.deferred":
      return enter(state, event.data.toolCallId, { phase: "deferred" });
    case "call.observed": {
      const { toolCallId, tool: _tool, durationMs: _duration, salt: _salt, ...observed } = event.data;
      const call = state.agent && findCall(state, toolCallId);
      const next = {
        ...state,
        ...(call && failedEffectsAfter(state, call, observed.isError)),
        ...copiedFromAfter(state, event.data),
        calls: replaced(state.calls, toolCallId),
        directResult: state.agent ? null : observed,
      };
      return state.undoesTask ? withUndoStep(next, toolCallId, observed) : next;
    }
  }
}

/** How long a guarded call waits for its caller to come back. */
const OFFERED_MS = 7 * 86_400_000;

/** The phase of a call that this event sends to be judged: by a worker of its pool, or when its caller next asks. */
export function ready(state: TaskState, toolCallId: string, { seq, at }: TaskEvent, delayMs = 0): Phase {
  if (!state.guarded) return { phase: "ready", seq, notBefore: Date.parse(at) + delayMs };
  // Between two tries, an idempotent effect keeps its key from other calls, so its caller gets only one more time-out.
  const forMs = runningEffectOf(state, toolCallId)?.terms.timeoutMs ?? OFFERED_MS;
  return { phase: "offered", seq, until: Date.parse(at) + forMs };
}

function requested(state: TaskState, event: EventOf<"call.requested">): TaskState {
  const { toolCallId, tool, args, pool, counted, assignment, undoes, jobsAtOnce } = event.data;
  const call: Call = {
    id: toolCallId,
    tool,
    args,
    pool: pool ?? "",
    phase: "ready",
    seq: event.seq,
    notBefore: Date.parse(event.at),
    losses: 0,
    errors: 0,
    judgement: null,
    approval: null,
    ...(undoes && { undoes }),
    ...(jobsAtOnce && { jobsAtOnce }),
  };
  const first: Phase | undefined = assignment
    ? { phase: "delegated", assignment, since: call.notBefore }
    : state.guarded && { phase: "offered", seq: FIRST_OFFER, until: call.notBefore + OFFERED_MS };
  return {
    ...state,
    calls: replaced(state.calls, undefined, first ? inPhase(call, first) : call),
    backlog: state.backlog.filter((intent) => intent.toolCallId !== toolCallId),
    expected: counted ? state.expected.filter((pattern) => !matchesGlob(pattern, tool)) : state.expected,
    usage: { ...state.usage, toolCalls: state.usage.toolCalls + (counted ? 1 : 0) },
  };
}

function applyToApproval(state: TaskState, event: ApprovalEvent): TaskState {
  const call = openCall(state, event);
  const approval = evolveApproval(call, event);
  const prints = (): string[] => [...new Set([...(call.formerFingerprints ?? []), ...fingerprints(call)])];
  const isEdit = event.type === "approval.edited" || (event.type === "approval.decided" && Boolean(event.data.args));
  const next = changeCall(state, call.id, {
    approval,
    ...(isEdit && {
      args: approval.args,
      formerFingerprints: prints(),
      unedited: call.unedited ?? judgementOf(state, event),
    }),
  });
  const parked = { phase: "parked", judgement: judgementOf(state, event), approval } satisfies Phase;
  switch (event.type) {
    case "approval.requested": {
      const usage = { ...state.usage, approvals: state.usage.approvals + 1 };
      const earlier = call.approval && { earlierApprovals: [...(call.earlierApprovals ?? []), call.approval] };
      const moved = movedFactsOf(call, event.data);
      const movedFacts = moved.length > 0 && { movedFacts: [...new Set([...(state.movedFacts ?? []), ...moved])] };
      return enter(changeCall({ ...next, usage, ...movedFacts }, call.id, { ...earlier }), call.id, parked);
    }
    case "approval.edited":
      return changeCall(next, call.id, { needsVote: true });
    case "approval.edit_refused": {
      const judgement = call.unedited ?? parked.judgement;
      return enter(changeCall(next, call.id, { args: approval.args }), call.id, { ...parked, judgement });
    }
    case "approval.updated":
      return enter(next, call.id, parked);
    case "approval.decided":
      return approval.status === "rejected" ? { ...next, rejected: [...state.rejected, ...prints()] } : next;
    default:
      return next;
  }
}

function applyToEffect(state: TaskState, event: EffectEvent): TaskState {
  const next = withEffectAfter(state, event);
  const claimsCall = event.type === "effect.claimed" || event.type === "effect.in_doubt";
  return claimsCall ? enter(next, event.data.toolCallId, { phase: "claimed" }) : next;
}

function withEffectAfter(state: TaskState, event: TaskEvent): TaskState {
  const effect = effectAfter(state, event);
  if (!effect) return state;
  return withMarkOf({ ...state, effects: [...state.effects.filter(({ id }) => id !== effect.id), effect] }, effect);
}

function applyToCallback(state: TaskState, event: CallbackEvent): TaskState {
  const { toolCallId, callbackId: id } = event.data;
  if (event.type === "callback.opened")
    return changeCall(state, toolCallId, { callback: { id, forMs: event.data.forMs } });
  const next = withEffectAfter(state, event);
  const callback = findCall(state, toolCallId)?.callback;
  if (event.type !== "callback.awaited" || !callback) return next;
  return enter(next, toolCallId, { phase: "awaiting", callback, until: Date.parse(event.at) + callback.forMs });
}

export function openCall(state: TaskState, event: CallEvent): Call {
  const call = findCall(state, event.data.toolCallId);
  if (!call)
    throw new Error(`Event ${event.seq} (${event.type}) is about ${event.data.toolCallId}, which is not open.`);
  return call;
}

function judgementOf(state: TaskState, event: CallEvent): Judgement {
  const { id, judgement } = openCall(state, event);
  if (!judgement) throw new Error(`Event ${event.seq} (${event.type}) is about ${id}, which has no verdict.`);
  return judgement;
}

function enter(state: TaskState, toolCallId: string, phase: Phase): TaskState {
  const call = findCall(state, toolCallId);
  if (!call) return state;
  const entered = inPhase(call, phase);
  return { ...state, calls: replaced(state.calls, toolCallId, call.unedited ? pastItsEdit(entered) : entered) };
}

/** An edit can no longer be refused once its call has moved on from being judged. */
function pastItsEdit(call: Call): Call {
  const isBeingJudged = call.phase === "ready" || call.phase === "offered" || call.phase === "stalled";
  if (isBeingJudged || (call.approval && awaitsFacts(call.approval))) return call;
  const { unedited: _judgement, ...rest } = call;
  return rest;
}

/** A change cannot clear a field, so the call keeps whatever its phase requires. */
type CallChange = { [Field in keyof CallBase]?: NonNullable<CallBase[Field]> };

function changeCall(state: TaskState, toolCallId: string, change: CallChange): TaskState {
  const call = findCall(state, toolCallId);
  return call ? { ...state, calls: replaced(state.calls, toolCallId, { ...call, ...change }) } : state;
}
