import {
  type Allowance,
  approvalsIn,
  claimants,
  conflictOf,
  dueAt,
  findCall,
  isBusy,
  isFinal,
  isUnsettled,
  mintToken,
  type Plan,
  pendingApprovals,
  questionOf,
  sharesOf,
  subjectOf,
  type TaskState,
  type Transition,
  threadOf,
  watchedKeys,
} from "@rienda/core";
import { flatMapped } from "@rienda/protocol";
import { logEntriesOf } from "./ledger-log/entries.ts";
import type { RecordChange } from "./ports/records.ts";
import { channels } from "./ports/signals.ts";
import type { Commit, LineMove } from "./ports/tasks.ts";
import { notificationsIn } from "./store/notifications.ts";
import { totalsOf } from "./store/totals.ts";

/** A plan, with the quotas, config version and time that it was decided under. */
export interface Change extends Plan {
  /** The task's quotas, and the config version at which they and the pauses were read. */
  allowances: readonly Allowance[];
  configVersion: string;
  now: number;
}

/** Everything that a change writes. It follows from the change alone, so every adapter stores the same. */
export function commitOf(change: Change, leaseMs: number): Commit {
  const { before, after, transitions, reliedOn, configVersion, now } = change;
  const [watched, watches] = [before ? watchedKeys(before) : new Set<string>(), watchedKeys(after)];
  const finishedAt = retentionStartOf(after);
  const records = recordChangesOf(change);
  return {
    id: mintToken(),
    taskId: after.id,
    conditions: {
      seq: before?.seq ?? 0,
      head: before?.head ?? "",
      sharedKeys: reliedOn.keys,
      ceilings: reliedOn.ceilings,
      configVersion,
    },
    events: transitions.map(({ event }) => event),
    state: after,
    records,
    sharedKeys: change.changedKeys,
    watch: [...watches.difference(watched)],
    unwatch: [...watched.difference(watches)],
    shares: flatMapped(transitions, sharesOf),
    lines: [...threadMovesOf(before, after), ...placeMovesOf(change)],
    idempotency: null,
    dueAt: dueAt(after, now, leaseMs),
    ...(!change.hasReviewedAll && { keepsWakeUp: true }),
    ...(finishedAt !== retentionStartOf(before) && { finishedAt }),
    notifications: notificationsIn(transitions),
    logEntries: logEntriesOf(change, records),
    totals: flatMapped(transitions, totalsOf),
    hints: [
      ...flatMapped(transitions, messageHintsOf),
      ...(transitions.length > 0 ? [...flatMapped(records, requestHintsOf), ...hintsOf(before, after)] : []),
      // A hint can be missed, so the sweeper's ticks repeat this one for as long as an effect runs.
      ...(after.isAborted && claimants(after).length > 0 ? [{ channel: channels.aborted, message: after.id }] : []),
    ],
  };
}

/** Only a commit can write what tasks share. This one has no events, so no task with this id is ever stored. */
export function emptyCommit(taskId: string): Commit {
  return {
    id: mintToken(),
    taskId,
    conditions: { seq: 0, head: "", sharedKeys: new Map(), ceilings: [] },
    sharedKeys: new Map(),
    state: { id: taskId } as TaskState,
    events: [],
    records: [],
    watch: [],
    unwatch: [],
    shares: [],
    lines: [],
    idempotency: null,
    dueAt: null,
    notifications: [],
    totals: [],
    hints: [],
  };
}

/** A task is kept for as long as it is unfinished, or a child of it is open, or an effect of it is open or has a conflict. */
export function retentionStartOf(state: TaskState | undefined): number | null {
  return state && isFinal(state) && !state.effects.some(isUnsettled) && !state.children && !state.owedUndo
    ? state.finishedAt
    : null;
}

/**
 * The task ahead may have left since this one was read, and woken it. A tick's `dueAt` would erase that wake-up, so
 * "stay" has the store check the task's position again.
 */
function threadMovesOf(before: TaskState | undefined, after: TaskState): LineMove[] {
  const line = threadOf(after);
  const [wasInside, isInside] = [before !== undefined && !isFinal(before), !isFinal(after)];
  if (!line) return [];
  if (wasInside !== isInside) return [{ line, places: 1, move: isInside ? "join" : "leave" }];
  return after.isInLine ? [{ line, places: 1, move: "stay" }] : [];
}

/** A quota that has been removed gives a place to every task in its line. */
const ENDLESS = 2 ** 30;

function placeMovesOf({ before, after, allowances }: Change): LineMove[] {
  const [had, has] = [before?.quotaLines ?? [], after.quotaLines ?? []];
  return flatMapped(new Set([...had, ...has]), (line): LineMove[] => {
    const places = allowances.find(({ running }) => running?.line === line)?.running?.places ?? ENDLESS;
    if (had.includes(line) !== has.includes(line))
      return [{ line, places, move: has.includes(line) ? "join" : "leave" }];
    return after.awaitedPlace?.line === line ? [{ line, places, move: "stay" }] : [];
  });
}

function hintsOf(before: TaskState | undefined, after: TaskState): Commit["hints"] {
  const { id, status } = after;
  const hasHalted = before?.status !== status && (status === "cancelled" || status === "failed");
  return [
    { channel: channels.task(id), message: status },
    ...(before && isBusy(before) && !isBusy(after) ? [{ channel: channels.rested(id), message: status }] : []),
    ...(hasHalted ? [{ channel: channels.halted, message: id }] : []),
  ];
}

/** A message changes what the reviewers of the task's approvals must be shown. */
function messageHintsOf({ event, after }: Transition): Commit["hints"] {
  if (event.type !== "message.received") return [];
  return pendingApprovals(after).map(({ id }) => ({ channel: channels.requests, message: id }));
}

function requestHintsOf({ before, after }: RecordChange): Commit["hints"] {
  const waits = [before, after].some(
    (one) =>
      one &&
      "status" in one &&
      (["pending", "in_doubt"].includes(one.status) || ("conflicts" in one && conflictOf(one))),
  );
  return waits && after ? [{ channel: channels.requests, message: after.id }] : [];
}

/** Each record is written once, as the last event that touched it left it. */
function recordChangesOf({ before, after, transitions }: Change): RecordChange[] {
  if (transitions.length === 0) return [];
  const touchedCalls = new Set(
    transitions.map(({ event: { data } }) => ("toolCallId" in data ? data.toolCallId : undefined)),
  );
  const calls = [...touchedCalls]
    .map((id) => (before && id ? findCall(before, id) : undefined))
    .filter((call) => call !== undefined);
  function changed<Item extends { id: string }>(
    touched: (Item | undefined)[],
    open: ({ id: string } | null | undefined)[],
  ): { before: Item | undefined; after: Item }[] {
    const latest = new Map(touched.filter((record) => record !== undefined).map((record) => [record.id, record]));
    return [...latest.values()].map((record) => {
      const earlier = open.find((candidate) => candidate?.id === record.id);
      return { before: earlier ? { ...record, ...earlier } : undefined, after: record };
    });
  }
  const approvals = changed(
    approvalsIn(transitions),
    flatMapped(calls, ({ approval, earlierApprovals = [] }) => [approval, ...earlierApprovals]),
  );
  const questions = changed(
    transitions.map(({ question }) => question),
    calls.map(questionOf),
  );
  const effects = changed(
    transitions.map(({ effect }) => effect),
    before?.effects ?? [],
  );
  return [
    ...(before?.status === after.status ? [] : [{ collection: "tasks" as const, before, after }]),
    ...approvals.map((change) => ({ collection: "approvals" as const, ...change })),
    ...questions.map((change) => ({ collection: "questions" as const, ...change })),
    ...effects.map((change) => ({ collection: "effects" as const, ...change, text: JSON.stringify(change.after) })),
    ...flatMapped(transitions, noteChangesOf),
  ];
}

/** Record changes that store the task's other pending approvals, which `changes` does not touch. */
export function untouchedApprovals(state: TaskState, changes: RecordChange[]): RecordChange[] {
  const touched = new Set(changes.map(({ after }) => after?.id));
  const untouched = pendingApprovals(state).filter(({ id }) => !touched.has(id));
  return untouched.map((record) => ({ collection: "approvals", before: record, after: record }));
}

function noteChangesOf({ event, after }: Transition): RecordChange[] {
  if (event.type !== "memory.saved" && event.type !== "memory.forgotten") return [];
  const { noteId: id, toolCallId } = event.data;
  const { owner, agent, memoryScope, isScopeOfThread } = subjectOf(after);
  const note = { format: after.format, id, owner, agent: agent ?? "", memoryScope, taskId: after.id, toolCallId };
  if (event.type === "memory.forgotten") {
    const forgotten = { ...note, text: "", createdAt: Date.parse(event.data.savedAt) };
    return [{ collection: "notes", before: forgotten, after: undefined }];
  }
  const saved = {
    ...note,
    text: event.data.text,
    metadata: after.metadata,
    isScopeOfThread,
    createdAt: Date.parse(event.at),
  };
  return [{ collection: "notes", before: undefined, after: saved }];
}
