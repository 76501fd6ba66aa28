import type { Attachment, EventOf, Spend, TaskEvent } from "@rienda/protocol";
import { roundMoney } from "../budget.ts";
import { withSteerers } from "../call/subject.ts";
import { inPhase } from "./call.ts";
import { evolveChildren } from "./children.ts";
import { answerIn } from "./copies.ts";
import { derive } from "./derive.ts";
import { applyToCall, ready } from "./evolve-call.ts";
import { activeMs, FORMAT, type TaskState } from "./state.ts";

/** A task's state after one more event. Nothing else changes a state. */
export function evolve(state: TaskState | undefined, event: TaskEvent): TaskState {
  if (event.seq !== (state?.seq ?? 0) + 1) {
    throw new Error(`Event ${event.seq} (${event.type}) cannot follow event ${state?.seq ?? 0} of ${state?.id}.`);
  }
  if (event.type === "task.created") return derive(created(event), event);
  if (!state) throw new Error(`A journal cannot start with ${event.type}.`);
  return derive(withSteerers(apply(state, event), event), event);
}

function created(event: EventOf<"task.created">): TaskState {
  const at = Date.parse(event.at);
  const { input: _input, expectCalls, ...spec } = event.data;
  return {
    ...spec,
    ...lineFor(spec),
    format: FORMAT,
    seq: 0,
    head: "",
    status: "queued",
    changedAt: at,
    createdAt: at,
    finishedAt: null,
    resumes: 0,
    resumedAt: null,
    usage: { steps: 0, toolCalls: 0, approvals: 0, inputTokens: 0, outputTokens: 0, costUsd: 0, estimated: false },
    activeMs: 0,
    activeSince: null,
    warnedOf: [],
    turn: null,
    stepStartedAt: at,
    contextWindow: null,
    calls: [],
    backlog: [],
    effects: [],
    rejected: spec.heritage?.rejected ?? [],
    expected: expectCalls,
    directResult: null,
    plan: null,
    warnings: [],
    answer: null,
    error: null,
  };
}

function lineFor({ threadId }: Pick<TaskState, "threadId">): Pick<TaskState, "isInLine"> {
  return threadId === null ? {} : { isInLine: true };
}

function interrupted({ turn }: TaskState): Pick<TaskState, "interruptedTurn"> {
  return turn ? { interruptedTurn: turn.seq } : {};
}

function outOfLine({ isInLine: _isInLine, ...state }: TaskState): TaskState {
  return state;
}

function apply(state: TaskState, event: Exclude<TaskEvent, { type: "task.created" }>): TaskState {
  const at = Date.parse(event.at);
  switch (event.type) {
    case "task.started":
    case "task.steered":
    case "memory.saved":
    case "memory.forgotten":
    case "quota.spent":
    case "quota.warning":
    case "key.freed":
    case "copies.erased":
    case "grant.created":
      return state;
    case "child.started":
    case "child.reported":
    case "child.stopped":
    case "child.spent":
      return evolveChildren(state, event);
    case "message.received": {
      const { idempotency, ...message } = event.data;
      const keys = idempotency && { messageKeys: [...(state.messageKeys ?? []), idempotency] };
      return {
        ...withFiles(state, message.attachments),
        ...keys,
        unread: [...(state.unread ?? []), { ...message, at }],
      };
    }
    case "undo.requested":
      return { ...state, owedUndo: { seq: event.seq, notBefore: at, note: event.data.note } };
    case "undo.started": {
      const { owedUndo: _owed, ...rest } = state;
      return event.data.taskId ? { ...rest, undoTaskId: event.data.taskId } : rest;
    }
    case "images.returned":
      return withFiles(state, event.data.images);
    case "trigger.skipped":
      return { ...state, skippedTime: event.data.time };
    case "task.queued": {
      const { quota, line, leaves = [] } = event.data;
      const kept = (state.quotaLines ?? []).filter((held) => held !== line && !leaves.includes(held));
      return { ...state, quotaLines: [...kept, line], awaitedPlace: { quota, line, since: at } };
    }
    case "task.admitted": {
      const { awaitedPlace: _awaited, ...admitted } = state;
      return admitted;
    }
    case "task.waited":
      return { ...state, activeMs: activeMs(state, at) - event.data.ms, activeSince: at };
    case "task.aborted":
      return { ...state, isAborted: true };
    case "task.dequeued":
      return outOfLine(state);
    case "plan.updated":
      return { ...state, plan: event.data.plan };
    case "keys.suspected":
      return { ...state, keysSuspectedAt: event.data.lostAt };
    case "task.warning":
      return { ...state, warnings: [...state.warnings, event.data] };
    case "task.succeeded":
      return { ...state, status: "succeeded", finishedAt: at, answer: answerIn(event), directResult: null };
    case "task.failed":
      return { ...state, ...interrupted(state), status: "failed", finishedAt: at, error: event.data.error };
    case "task.cancelled":
      return { ...outOfLine(state), ...interrupted(state), status: "cancelled", finishedAt: at, backlog: [] };
    case "task.resumed": {
      const { isAborted: _isAborted, ...resumed } = state;
      return {
        ...resumed,
        ...lineFor(state),
        status: "running",
        finishedAt: null,
        error: null,
        resumes: state.resumes + 1,
        resumedAt: at,
        contextWindow: null,
        budget: event.data.budget,
        warnedOf: state.warnedOf.filter((dimension) => state.budget[dimension] === event.data.budget[dimension]),
        calls: state.calls.map((call) =>
          call.phase === "deferred" ? inPhase(call, ready(state, call.id, event)) : call,
        ),
      };
    }

    case "step.completed": {
      const usage = { ...spent(state, event.data.usage), steps: event.data.step };
      const unread = state.unread && { unread: state.unread.filter(({ id }) => !event.data.read?.includes(id)) };
      return { ...state, ...unread, usage, turn: null, stepStartedAt: state.turn?.openedAt ?? at };
    }
    case "model.failed": {
      const { usage, delayMs, nextModelIndex, contextWindow, leaveOut } = event.data;
      const turn = state.turn && {
        ...state.turn,
        seq: event.seq,
        notBefore: at + delayMs,
        failures: state.turn.failures + 1,
        // Without those files it is a new request, which gets all of its attempts.
        modelFailures: nextModelIndex === state.turn.modelIndex && !leaveOut ? state.turn.modelFailures + 1 : 0,
        modelIndex: nextModelIndex,
      };
      return { ...state, usage: spent(state, usage), turn, contextWindow: contextWindow ?? state.contextWindow };
    }
    case "context.compacted": {
      const turn = state.turn && { ...state.turn, seq: event.seq, notBefore: at };
      return { ...state, usage: spent(state, event.data.usage), turn };
    }
    case "model.interrupted": {
      const { interruptedTurn: _counted, ...rest } = state;
      return { ...rest, usage: spent(state, event.data.usage) };
    }
    case "budget.warning":
      return { ...state, warnedOf: [...state.warnedOf, event.data.dimension] };
    default:
      return applyToCall(state, event);
  }
}

function withFiles(state: TaskState, files: Attachment[]): TaskState {
  const added = files.filter(({ id }) => !state.attachments?.some((had) => had.id === id));
  return added.length > 0 ? { ...state, attachments: [...(state.attachments ?? []), ...added] } : state;
}

function spent({ usage }: TaskState, spend: Spend): TaskState["usage"] {
  return {
    ...usage,
    inputTokens: usage.inputTokens + spend.inputTokens,
    outputTokens: usage.outputTokens + spend.outputTokens,
    costUsd: roundMoney(usage.costUsd + spend.costUsd),
    estimated: usage.estimated || spend.estimated,
  };
}
