import { flatMapped, type Observed, type TaskEvent, type TaskUndoing, type Undoing } from "@rienda/protocol";
import { type OfTask, partOfTask } from "../call/subject.ts";
import type { Approval } from "./approval.ts";
import { questionOf } from "./call.ts";
import type { Effect } from "./effect.ts";
import { evolve } from "./evolve.ts";
import { evolveApproval, isApprovalEvent } from "./evolve-approval.ts";
import { openCall } from "./evolve-call.ts";
import { effectAfter } from "./evolve-effect.ts";
import { evolveQuestion, isQuestionEvent, type Question } from "./question.ts";
import { effectOfCall, findCall, findEffect, type TaskState } from "./state.ts";
import { asSeenFor, positionInStep } from "./task-undo.ts";
import { upgradeJournal } from "./upgrade.ts";

type Stored = OfTask & { format: number; guarded?: true };

type UndoRequest = Pick<Undoing, "effectId" | "note" | "releaseKey">;

type UndoStep = Pick<TaskUndoing, "taskId" | "notUndoable"> & { position: number; count: number };

/** Approvals, questions and effects leave the task's state when they end. Their records stay in the store. */
export type ApprovalRecord = Approval & Stored & { undoes?: UndoRequest; undoesTask?: UndoStep };
export type QuestionRecord = Question & Stored;
/** `steeredBy` is who had steered the effect's task by then. They cannot approve its undo, even after deletion. */
export type EffectRecord = Effect & Stored & { erased?: true; steeredBy?: string[] };

/** One event with everything that it changed. */
export interface Transition {
  event: TaskEvent;
  before: TaskState | undefined;
  after: TaskState;
  approval?: ApprovalRecord;
  question?: QuestionRecord;
  effect?: EffectRecord;
  /** An effect that has failed, and whose call has ended and so will not try again. */
  failed?: EffectRecord;
  /** For `call.observed`: every approval of that call, now with the call's outcome. */
  concluded?: ApprovalRecord[];
}

function storedWith(state: TaskState, { toolCallId }: { toolCallId: string }): Stored {
  if (state.adopts) {
    const { effectId: _adopted, ...ofItsTask } = state.adopts;
    return { format: state.format, ...ofItsTask, metadata: state.metadata };
  }
  return { format: state.format, ...partOfTask(asSeenFor(state, toolCallId)), ...(state.guarded && { guarded: true }) };
}

/** The effect alone, without what its record says of its task. */
export function effectOfRecord(record: EffectRecord): Effect {
  const {
    format: _f,
    taskId: _t,
    owner: _o,
    agent: _a,
    metadata: _m,
    stem: _s,
    steeredBy: _b,
    guarded: _g,
    ...effect
  } = record;
  return effect;
}

export function undoRequestOf({ undoes }: TaskState): { undoes?: UndoRequest } {
  return undoes ? { undoes: { effectId: undoes.effectId, note: undoes.note, releaseKey: undoes.releaseKey } } : {};
}

function undoStepOf(
  { undoesTask }: TaskState,
  { toolCallId }: Approval,
): Pick<ApprovalRecord, "undoes" | "undoesTask"> {
  if (!undoesTask) return {};
  const { taskId, note, effects, notUndoable } = undoesTask;
  const position = positionInStep(toolCallId);
  return {
    undoes: { effectId: effects[position - 1]?.effectId ?? "", note, releaseKey: false },
    undoesTask: { taskId, position, count: effects.length, notUndoable },
  };
}

function approvalRecord(state: TaskState, approval: Approval): ApprovalRecord {
  return {
    ...storedWith(state, approval),
    ...undoRequestOf(state),
    ...undoStepOf(state, approval),
    ...approval,
  };
}

/** The records of the pending approvals, built from the state so that a store need not keep them twice. */
export function pendingApprovals(state: TaskState): ApprovalRecord[] {
  return state.calls.flatMap(({ approval }) => (approval?.status === "pending" ? approvalRecord(state, approval) : []));
}

/** While its call is open, a failed effect may still be tried again. So it counts once it has failed and the call has ended. */
function failedBy(before: TaskState, event: TaskEvent, changed: Effect | undefined): Effect | undefined {
  if (event.type === "call.observed") {
    const effect = event.data.isError ? effectOfCall(before, event.data.toolCallId) : undefined;
    return effect?.status === "failed" ? effect : undefined;
  }
  if (changed?.status !== "failed" || findCall(before, changed.toolCallId)) return undefined;
  return (findEffect(before, changed.id)?.status ?? "failed") === "failed" ? undefined : changed;
}

/** One transition for each event. A caller that has already folded the events passes the results as `states`. */
export function transitions(
  state: TaskState | undefined,
  events: readonly TaskEvent[],
  states: TaskState[] = [],
): Transition[] {
  let before = state;
  return events.map((event, index) => {
    const after = states[index] ?? evolve(before, event);
    const transition: Transition = { event, before, after };
    if (before && isApprovalEvent(event)) {
      transition.approval = approvalRecord(after, evolveApproval(openCall(before, event), event));
    }
    if (before && isQuestionEvent(event)) {
      transition.question = {
        ...storedWith(after, event.data),
        ...evolveQuestion(questionOf(openCall(before, event)), event),
      };
    }
    const effect = before && effectAfter(before, event);
    if (effect)
      transition.effect = {
        ...storedWith(after, effect),
        ...(after.steeredBy && { steeredBy: after.steeredBy }),
        ...effect,
      };
    const call = before && event.type === "call.observed" ? openCall(before, event) : undefined;
    if (call?.approval && event.type === "call.observed") {
      const outcome = { isError: event.data.isError, observation: event.data.observation } as Observed;
      transition.concluded = [...(call.earlierApprovals ?? []), call.approval].map((approval) =>
        approvalRecord(after, { ...approval, outcome }),
      );
    }
    const failed = before && failedBy(before, event, effect);
    if (failed) transition.failed = { ...storedWith(after, failed), ...failed };
    before = after;
    return transition;
  });
}

/** Folds a journal of any released format from its start. */
export function replay(journal: readonly TaskEvent[]): Transition[] {
  return transitions(undefined, upgradeJournal(journal));
}

/** The approvals that these transitions touched, each as the last of them left it. */
export function approvalsIn(changes: readonly Transition[]): ApprovalRecord[] {
  const records = flatMapped(changes, ({ approval, concluded = [] }) => (approval ? [approval] : concluded));
  return [...new Map(records.map((record) => [record.id, record])).values()];
}
