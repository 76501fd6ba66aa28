import { exactDuration, iso, isoOrNull, type Json } from "@rienda/protocol";
import type { ApprovalView, DeliveryView, EffectView, QuestionView, TaskView } from "@rienda/protocol/api";
import { batchIdOf } from "./ids.ts";
import type { WebhookDelivery } from "./notification.ts";
import { awaitsFacts, effectiveArgsOf, votesInFavour } from "./task/approval.ts";
import { conflictOf, doubtIdOf } from "./task/effect.ts";
import { openTermsOf } from "./task/grants.ts";
import { isMet, summaryOf } from "./task/needs.ts";
import { type ApprovalRecord, type EffectRecord, type QuestionRecord, undoRequestOf } from "./task/records.ts";
import { type TaskState, usageOf, waitsOf } from "./task/state.ts";
import { warningsOf } from "./task-report.ts";

const UNKNOWN_TRUST = { untrusted: null, untrustedLinks: null, exposed: null, cautions: [] };

// How stored records appear outside Rienda.

/** What a reviewer needs of a task to decide on its calls. */
export function surroundingsOf({
  attachments = [],
  unread = [],
  steeredBy = [],
}: TaskState): Pick<TaskView, "attachments" | "unreadMessages" | "steeredBy"> {
  return {
    attachments,
    steeredBy,
    unreadMessages: unread.map(({ id, by, text, attachments, at }) => ({
      id,
      by,
      text,
      attachments,
      createdAt: iso(at),
    })),
  };
}

function taskUndoingOf({ undoesTask, undoProgress }: TaskState): Pick<TaskView, "undoesTask" | "notUndoable"> {
  if (!undoesTask) return {};
  const { taskId, note, notUndoable } = undoesTask;
  const effects = undoesTask.effects.map(({ effectId, tool }) => ({ effectId, tool }));
  return { undoesTask: { taskId, note, effects, undone: undoProgress?.undone ?? [] }, notUndoable };
}

/** After an edit the stored briefing is of the old arguments, and so is not shown. */
function briefingOf({
  briefing,
  beforeEdit,
}: ApprovalRecord): Pick<ApprovalView, "preview" | "previewedAt" | "hindsight"> {
  if (!briefing || beforeEdit) return { preview: null, previewedAt: null };
  const { at, preview = null, hindsight } = briefing;
  return { preview, previewedAt: preview === null ? null : at, ...(hindsight && { hindsight: { at, ...hindsight } }) };
}

export function taskView(state: TaskState, input: Json, now: number): TaskView {
  const { id, agent, owner, status, metadata, seed, threadId, answer, error, budget } = state;
  return {
    id,
    agent,
    owner,
    ...(state.guarded && { guarded: true }),
    status,
    waitingOn: waitsOf(state),
    input,
    metadata,
    seed,
    threadId,
    parentId: state.parentId ?? null,
    ...surroundingsOf(state),
    ...(!state.undoes?.byHand && undoRequestOf(state)),
    ...taskUndoingOf(state),
    ...(state.adopts && { lateCallbackOf: state.adopts.effectId }),
    ...(state.undoTaskId && { undoTaskId: state.undoTaskId }),
    plan: state.plan,
    output: answer ? answer.output : null,
    evidence: answer?.evidence ?? [],
    limitations: answer?.limitations ?? [],
    warnings: warningsOf(state),
    error,
    budget,
    usage: usageOf(state, now),
    traceId: state.trace.traceId,
    createdAt: iso(state.createdAt),
    finishedAt: isoOrNull(state.finishedAt),
  };
}

export function approvalView(record: ApprovalRecord): ApprovalView {
  const { id, taskId, toolCallId, agent, metadata, tool, args, effect, reason, needs, status, edited } = record;
  const inFavour = votesInFavour(record);
  // Until an edit has been judged, its facts are unknown, and no vote can name its revision.
  const isUnjudged = awaitsFacts(record);
  // After an edit the stored facts are of the old arguments. They are shown only if the edit was approved on them.
  const hasFacts = !record.beforeEdit || status === "approved";
  return {
    ...{ id, taskId, toolCallId, agent, metadata, tool, args, effect, reason, status, ...summaryOf(needs) },
    batchId: batchIdOf(toolCallId),
    owner: record.owner,
    guarded: record.guarded ?? false,
    ...(record.hasUndo !== undefined && { hasUndo: record.hasUndo }),
    effectiveArgs: isUnjudged ? null : effectiveArgsOf(record),
    origins: (!isUnjudged && record.origins) || null,
    ...((!isUnjudged && record.trust) || UNKNOWN_TRUST),
    ...(record.undoes && { undoes: { ...record.undoes, by: record.owner } }),
    ...(record.undoesTask && { undoesTask: record.undoesTask }),
    ...briefingOf(record),
    similarTo: (hasFacts && record.similar?.at(-1)) || null,
    proposedArgs: edited?.proposedArgs ?? args,
    edits: (edited?.edits ?? []).map((edit) => ({ ...edit, at: iso(edit.at) })),
    ...(record.refusedEdit && { refusedEdit: record.refusedEdit }),
    facts: hasFacts ? record.facts : null,
    changedFacts: (hasFacts && record.changedFacts) || [],
    changedArgs: (hasFacts && record.changedArgs) || [],
    needs: needs.map((need) => {
      const { rule, approvers, quorum, membersOnly, metBy } = need;
      const terms = hasFacts && openTermsOf(need);
      return {
        rule,
        approvers,
        quorum,
        met: isMet(need, inFavour),
        ...(membersOnly && { membersOnly }),
        ...(terms && { grant: { upTo: exactDuration(terms.upToMs), same: terms.same } }),
        ...(metBy && { grantId: metBy.id }),
      };
    }),
    revision: record.revision - Number(isUnjudged),
    decisions: record.decisions.map(({ by, via, credential = null, decision, note, at, args, offer, lapsed }) => ({
      by,
      via,
      credential,
      decision,
      note,
      at: iso(at),
      ...(args && { args }),
      ...(offer && { grantFor: exactDuration(offer.forMs) }),
      ...(lapsed && { lapsed }),
    })),
    outcome: record.outcome ?? null,
    createdAt: iso(record.createdAt),
    expiresAt: isoOrNull(record.expiresAt),
  };
}

/** Whether an effect was undone or had its key freed, according to other entries of the ledger. */
export type Aftermath = Pick<EffectView, "undoneBy" | "keyFreed">;

export function effectView(
  record: EffectRecord,
  aftermath: Aftermath = { undoneBy: null, keyFreed: null },
): EffectView {
  const { id, taskId, toolCallId, tool, args, key, status, approvedBy, result, tries, doubt, resolution } = record;
  const { awaiting, callback } = record;
  const conflict = conflictOf(record);
  return {
    ...{ id, taskId, toolCallId, tool, args, key, status, approvedBy, result, tries },
    effectiveArgs: effectiveArgsOf(record),
    facts: record.facts,
    metadata: record.metadata,
    erased: record.erased ?? false,
    codeHash: record.terms.codeHash ?? null,
    idempotencyKey: record.idempotencyKey ?? null,
    grantId: record.grantId ?? null,
    policyVersion: record.policyVersion ?? null,
    agentVersion: record.agentVersion ?? null,
    votes: record.votes ?? null,
    doubt: doubt && {
      id: doubtIdOf(record),
      reason: doubt.reason,
      quietAt: iso(doubt.quietAt),
      ...(doubt.lostAt !== undefined && key !== null && { isAboutKey: true }),
    },
    callback:
      awaiting && callback
        ? { id: callback.id, doubtId: doubtIdOf(record), progress: awaiting.progress, expiresAt: iso(callback.until) }
        : null,
    resolution: resolution && { ...resolution, at: iso(resolution.at) },
    undoes: record.undoes ?? null,
    ...aftermath,
    conflicts: record.conflicts.map(({ outcome, result, at }) => ({ outcome, result, at: iso(at) })),
    conflict: conflict ? { doubtId: doubtIdOf(record), outcome: conflict.outcome, result: conflict.result } : null,
    createdAt: iso(record.createdAt),
    settledAt: isoOrNull(record.settledAt),
  };
}

export function questionView(record: QuestionRecord): QuestionView {
  const { id, taskId, toolCallId, agent, metadata, question, status, answer, answeredBy } = record;
  return {
    id,
    taskId,
    toolCallId,
    agent,
    metadata,
    question,
    status,
    answer,
    answeredBy,
    createdAt: iso(record.createdAt),
  };
}

export function deliveryView(delivery: WebhookDelivery): DeliveryView {
  const { id, target, type, taskId, subject, status } = delivery;
  return {
    ...{ id, target, type, taskId, subject, status },
    attempts: delivery.attempts.map((attempt) => ({ ...attempt, at: iso(attempt.at) })),
    nextAttemptAt: isoOrNull(delivery.nextAttemptAt),
    createdAt: iso(delivery.createdAt),
  };
}
