import { hash } from "node:crypto";
import type { ModelSettings } from "./agent.ts";
import type { Changes, Vote } from "./approval.ts";
import type { Attachment } from "./attachment.ts";
import type { Budget, Dimension, Spend, Usage } from "./budget.ts";
import type { ClaimTerms, EffectEntry, FailedEffect, Proof, RunOutcome, TaskUndoing, Undoing } from "./effect.ts";
import type { Grant } from "./grant.ts";
import { canonicalJson, type Json, type JsonObject } from "./json.ts";
import type { Failure, Observed } from "./observation.ts";
import type { Answer, Message, Notice, PlanStep, TraceContext, Wait } from "./task.ts";
import type { Briefing, Charge, Gate, Judgement, Need, Span } from "./verdict.ts";

type ProviderData = { providerOptions?: Record<string, JsonObject> };

/** A model's reply is stored whole, with its provider's signatures, and replayed unchanged. */
export type ReplyPart = ProviderData &
  (
    | { type: "text"; text: string }
    | { type: "reasoning"; text: string }
    | { type: "custom"; kind: `${string}.${string}` }
    /** `rawInput` keeps arguments that were not a JSON object; `input` is then empty. */
    | { type: "tool-call"; toolCallId: string; toolName: string; input: JsonObject; rawInput?: string }
  );

/** What every model call records, whatever came of it. */
export interface ModelCall {
  model: string;
  usage: Spend;
  durationMs: number;
}

export interface Step extends ModelCall {
  /** The model as it named itself. */
  responseModel: string | null;
  settings: ModelSettings;
  reply: ReplyPart[];
  finishReason: string;
  /** Rienda's own estimate of the prompt, kept to calibrate the next one. */
  promptEstimate: number;
  /** What the model is told about a reply that could not be accepted as the answer. */
  feedback?: { text: string; isMiss: boolean };
  /** The ids of the messages that the model read for the first time. */
  read?: string[];
  /** What Rienda told the model just before, of its budget or of a loop. */
  notice?: string;
}

/** What a child has from its parent. */
interface Heritage {
  /** The ids of the tasks above it, from the top. */
  ancestors: string[];
  /** When the work of the top one began. */
  since: number;
  /** How many tasks may start below it. */
  descendants: number;
  /** Fingerprints of what people have refused. */
  rejected: string[];
}

/** The work that a sub-agent's task, an undo or the freeing of a key is part of. */
export interface Stem {
  /** The task at the top of the tree. For an undo or a freed key, that is the tree of the original effect. */
  rootId: string;
  /** That task's owner. */
  owner: string;
  /** Every agent from the top of the tree down to the one that acts. */
  agents: string[];
}

/** What a call of `rienda_run_agent` asks for. */
export interface Assignment {
  agent: { name: string; version: string };
  budget: Budget;
  expectCalls: string[];
  onFailedEffect?: "undo";
  trustInput?: true;
}

/** How a child stands, with all that the tasks below it have used. */
export type ChildStatus = { waits: Wait[]; usage: Usage; descendants: number; hasEnded: boolean };

/** What a task is created with. */
export interface TaskSpec {
  id: string;
  /** `null` for a direct call of a tool. */
  agent: { name: string; version: string } | null;
  owner: string;
  /** Who else has had a hand in what it does. At its creation, that is whoever ran its trigger by hand, or steered what it undoes. */
  steeredBy?: string[];
  input: Json;
  metadata: JsonObject;
  seed: number | null;
  threadId: string | null;
  /** Its replies are streamed even before anyone follows it. */
  stream?: true;
  /** Its one call is of a function that the owner runs in its own process. */
  guarded?: true;
  /** For a guarded call: the hash of its caller's run. */
  runId?: string;
  undoes?: Undoing;
  undoesTask?: TaskUndoing;
  /** The effect of a deleted task whose conflict it holds, with what that effect's record says of its own task. */
  adopts?: { effectId: string; taskId: string; owner: string; agent: string | null; stem?: Stem };
  onFailedEffect?: "undo";
  /** Its agent trusts its input and messages. A sub-agent's input and a webhook's event are never trusted as such. */
  trustInput?: true;
  /** Its input is the event of a webhook. */
  fromWebhook?: true;
  /** What the sender calls that event. */
  eventType?: string;
  /** The task of an earlier event with the same body. Only an unsigned header says that this one is no replay of it. */
  mayReplay?: string;
  /** If its work was due before it was created: when. A store that has lost history since may have had a task for it. */
  since?: number;
  /** Its one call came through the gateway, and so from a model. */
  fromGateway?: true;
  /** For a call through the gateway: the effect of an identical call, whose result may not have reached the client. */
  mayRepeat?: string;
  attachments?: Attachment[];
  /** The version of each agent that it, or any task below it, may run as a sub-agent. */
  team?: Record<string, string>;
  /** The task that started it, if one did. */
  parentId?: string;
  heritage?: Heritage;
  /** A task without one is the top of a tree of its own. Read it through `subjectOf`. */
  stem?: Stem;
  memoryScope: string | null;
  /** For a sub-agent: its `memoryScope` is the id of the thread at the top of its tree. */
  isScopeOfThread?: true;
  idempotency: { key: string; request: string } | null;
  trace: TraceContext;
  budget: Budget;
  expectCalls: string[];
}

/** A worker, runner or result was lost; the tool threw a retryable error; or a doubt ended in "it did not happen". */
export type RetryCause = "loss" | "error" | "resolution";

export type QuotaLine = { quota: string; line: string };

/** An event that may hold a copy of another task's text has a random salt, which an erasure of that copy replaces. */
type Salted = { salt?: string };
type OfCall = { toolCallId: string };
type OfApproval = OfCall & { approvalId: string };
type OfCallback = OfCall & { callbackId: string };
type OfEffect = OfCall & { effectId: string };

export interface EventData {
  "task.created": TaskSpec & { format: number };
  /** The task is first in its thread's line. `earlier` are the tasks that had ended by then, oldest first. */
  "task.dequeued": { earlier: string[] };
  /** It waits in a quota's line. `leaves` are the lines whose places it gives up for that, after the quotas changed. */
  "task.queued": QuotaLine & { leaves?: string[] };
  /** It has a place there, or the quota is gone. */
  "task.admitted": QuotaLine;
  /** Its next job waited this long for a worker, which spends none of its time budget. */
  "task.waited": { ms: number };
  "task.started": Record<string, never>;
  "task.warning": Notice;
  "task.succeeded": Answer & Salted;
  "task.failed": { error: Notice };
  "task.cancelled": { by: string };
  /** Its running effects are told to stop. */
  "task.aborted": { by: string };
  "task.resumed": { by: string; budget: Budget };
  /** These people asked again for what it does, or steered a task above it, below it or earlier in its thread. */
  "task.steered": { people: string[]; through: "request" | "parent" | "child" | "thread" };
  /** An effect failed, and the agent's `onFailedEffect` asks for the task to be undone. */
  "undo.requested": { note: string };
  /** `taskId` is the task that undoes this one. If there is none, `reason` says why. */
  "undo.started": { taskId: string } | { taskId: null; reason: string };

  "step.completed": Step & { step: number };
  "model.failed": ModelCall & {
    message: string;
    delayMs: number;
    nextModelIndex: number;
    contextWindow?: number;
    /** The ids of the files that the next try goes without, since the provider refused the request. */
    leaveOut?: string[];
  };
  "context.compacted": ModelCall & Salted & { throughStep: number; summary: string };
  /** A model call whose task was cancelled or failed under it. Only its cost is kept. */
  "model.interrupted": ModelCall;
  "budget.warning": { dimension: Dimension; used: number; limit: number };
  "quota.spent": { quota: string; bucket: string; costUsd: number; windowMs: number; carried?: Span[] };
  "quota.warning": { quota: string; per: string | null; usedUsd: number; maxUsd: number; period: string };

  "plan.updated": { plan: PlanStep[] };
  "memory.saved": OfCall & { noteId: string; text: string };
  "memory.forgotten": OfCall & { noteId: string; savedAt: string };

  /** `idempotency` is there if its sender may send it again. */
  "message.received": Message & { idempotency?: { key: string; request: string } };
  "images.returned": OfCall & { images: Attachment[] };
  /** A schedule started no task at this time, because this one was unfinished. */
  "trigger.skipped": { trigger: string; time: string };

  /** An erasure took another task's text out of earlier events. `hashes` maps what each hashes to now to its hash in the chain. */
  "copies.erased": { hashes: Record<string, string> };

  /** `budget` and `descendants` are set aside from the parent's until the child has ended. */
  "child.started": OfCall & Assignment & { taskId: string; descendants: number };
  /** `head` is the last hash of its journal, and `rejected` what people refused in it. Both come once it has ended. */
  "child.reported": ChildStatus & {
    taskId: string;
    head?: string;
    rejected?: string[];
    marks?: string[];
    failedEffects?: FailedEffect[];
  };
  /** `isUnborn`: it had not been created, and now never will be. */
  "child.stopped": { taskId: string; abort: boolean; isUnborn: boolean };
  /** The usage of model calls that were cut short below the task, and counted only after their tasks had ended. */
  "child.spent": { usage: Usage };

  "callback.opened": OfCallback & { forMs: number };
  /** The tool has started its work. `progress` is what it returned. */
  "callback.awaited": OfCallback & { progress: Json; token?: string };
  /** `reconcile` did not know that it had happened, and is asked again after this long. */
  "callback.polled": OfCallback & { note: string | null; nextInMs: number };
  /** `body` is a digest, by which a repeat is known. */
  "callback.received": OfCallback & { body: string };

  "call.backlogged": Intent;
  "call.requested": OfCall & {
    step: number;
    tool: string;
    args: JsonObject;
    /** `null` for a call that no tool worker gets. */
    pool: string | null;
    postprocess: boolean;
    jobsAtOnce?: number;
    /** A mistake that reaches no tool is not charged to the budget of tool calls. */
    counted: boolean;
    /** It is for a sub-agent. */
    assignment?: Assignment;
    /** It is one step of undoing a task. */
    undoes?: Undoing;
  };
  "call.judged": OfCall & Judgement & { tool: string };
  "call.briefed": OfCall & Briefing;
  /** It may run, but only once the undos before it are done. */
  "call.following": OfCall;
  /** A new policy gave a parked call this verdict, on the facts that it was parked with. */
  "call.reconsidered": OfCall & Pick<Judgement, "verdict">;
  /** `needsVote`: policy alone may no longer run it. */
  "call.gated": OfCall & { needsVote?: true };
  /** `until`: the other effect is said not to have happened, and holds its key only while it could still be running. */
  "call.watching": OfEffect & { inDoubt: boolean; until?: number };
  "call.stalled": OfCall & { tool: string };
  "call.paused": OfCall & { tool: string; pauseId: string; reason: string; by: string; until?: string };
  "call.woken": OfCall;
  /** With no `cause`, as in format 1, it counts as a loss. */
  "call.retried": OfCall & { reason: string; delayMs: number; cause?: RetryCause };
  "call.deferred": OfCall;
  "call.observed": OfCall & Observed & Salted & { tool: string; durationMs?: number };

  "approval.requested": OfApproval & Gate & Changes & { tool: string; reason: string; needs: Need[] };
  "approval.edited": OfApproval & { by: string; via: string; note: string | null; args: JsonObject };
  /** An edit was judged. Or, with `policyVersion`, the call is as it was and that policy asks something else of it. */
  "approval.updated": OfApproval &
    Pick<Gate, "approvers" | "quorum"> &
    Changes & { needs: Need[]; policyVersion?: string };
  /** `need` is a position in the approval's needs. */
  "approval.escalated": OfApproval & { to: string[]; need: number };
  /** The edit would have been denied, or could not be judged. `args` are the earlier ones, which stand again. */
  "approval.edit_refused": OfApproval & { args: JsonObject; code: string; message: string };
  "approval.reminded": OfApproval;
  "approval.decided": OfApproval & Vote;
  "approval.expired": OfApproval;
  "approval.cancelled": OfApproval & { reason: string };

  /** `replaces` is an earlier grant for the same calls, which ends here. */
  "grant.created": OfCall & { grant: Grant; replaces?: string };

  "question.asked": OfCall & { questionId: string; question: string };
  "question.answered": OfCall & { questionId: string; answer: string; by: string };
  "question.cancelled": OfCall & { questionId: string };

  "limit.reserved": OfCall & { charges: Charge[] };
  /** The key of another task's effect, which has been reversed. */
  "key.freed": { effectId: string; tool: string; key: string; keyScope?: string };
  /** The store lost history, in which the task's waiting calls may have run. No other call takes their keys unasked. */
  "keys.suspected": { lostAt: number };
  "effect.claimed": OfEffect & ClaimTerms & { tool: string; key: string | null; approvedBy: string };
  /** In place of a claim, when the store may have lost an earlier one. Nothing runs, and the effect is put in doubt. */
  "effect.suspected": EventData["effect.claimed"];
  "effect.settled": OfEffect & Proof & { token: string };
  /** `mayHaveActed`: an idempotent tool threw an error that does not say that nothing happened. */
  "effect.try_ended": OfEffect & { token: string; how: RunOutcome["kind"]; mayHaveActed?: true };
  "effect.released": OfEffect & { reason: string };
  /** `runsUntil` is the end of the try's time-out, if the doubt was opened before that. `lostAt` is a loss of history that may hide a try. */
  "effect.in_doubt": OfEffect & { reason: string; runsUntil?: number; lostAt?: number };
  /** `reason` replaces the doubt's, when the answer is not enough because another call may have used the key. */
  "effect.checked": OfEffect & {
    answer: "did_not_happen" | "unknown";
    note: string | null;
    nextInMs: number | null;
    reason?: string;
  };
  /** Ends a doubt or a wait for a callback. For an effect that is already settled, it ends its conflicts. */
  "effect.resolved": OfEffect & Proof & { by: string; note: string | null; keyHeldUntil?: number };
  /** `entry` is given if the effect had left the task's state. */
  "effect.conflict": OfEffect & Proof & { token: string; entry?: EffectEntry };
  /** Only in format 2: a try ran under a claim that a failover took back. `entry` is given if the task no longer has one, or never had. */
  "effect.recovered": OfEffect & {
    terms: ClaimTerms;
    how: RunOutcome["kind"];
    outcome: "happened" | "unknown";
    result: Json;
    entry?: EffectEntry;
    callback?: { id: string; forMs: number };
  };
}

export type EventType = keyof EventData;

export type EventOf<Type extends EventType> = {
  [T in Type]: { seq: number; type: T; at: string; data: EventData[T]; hash: string };
}[Type];

export type TaskEvent = EventOf<EventType>;

/** Each event's hash covers the one before it, so no event can change without changing all that follow. */
export function chainHash(previous: string, event: { seq: number; type: string; at: string; data: unknown }): string {
  const { seq, type, at, data } = event;
  return hash("sha256", previous + canonicalJson({ seq, type, at, data }), "base64url");
}

/** The `hashes` of all the erasures in a journal. An event that hashes to one of these keys counts as having its value. */
export function standInsOf(events: readonly EventView[]): Map<string, string> {
  return new Map(
    events.flatMap((event) => (event?.type === "copies.erased" ? Object.entries(event.data?.hashes ?? {}) : [])),
  );
}

/** A tool call as the model proposed it. */
export interface Intent {
  toolCallId: string;
  tool: string;
  args: JsonObject;
  route: Route;
  undoes?: Undoing;
}

type BuiltInEvent = "plan.updated" | "memory.saved" | "memory.forgotten";

type BuiltInChange = { [Type in BuiltInEvent]: { type: Type; data: EventData[Type] } }[BuiltInEvent];

export type Route =
  | { to: "pool"; pool: string; postprocess: boolean; jobsAtOnce?: number }
  /** A built-in tool, answered at once. */
  | { to: "rienda"; observed: Observed; change?: BuiltInChange }
  | { to: "person"; question: string }
  | { to: "agent"; assignment: Assignment }
  /** A mistake that reaches no tool, such as an unknown name. */
  | { to: "nowhere"; failure: Failure };

/** An event as it was stored, so one from an earlier release lacks what `upgradeJournal` would add. */
export type EventView = { [Type in EventType]: Omit<Extract<TaskEvent, { type: Type }>, "hash"> }[EventType];

export function eventView({ hash: _hash, ...event }: TaskEvent): EventView {
  return event;
}
