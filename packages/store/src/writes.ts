import {
  type ApprovalRecord,
  type EffectRecord,
  findCall,
  findEffect,
  type Holders,
  isFinal,
  isOpen,
  noteHome,
  type TaskState,
  type Transition,
  watchedKeys,
} from "@rienda/core";
import { reindex } from "./indexes.ts";
import { channels, keys } from "./keys.ts";
import { eraseNote, saveNote } from "./memory.ts";
import type { Write } from "./scripts.ts";

/** One commit's worth of decisions. */
export interface Change {
  before: TaskState | undefined;
  after: TaskState;
  transitions: Transition[];
  holders: { before: Holders; after: Holders };
}

// Lua can pass only a few thousand arguments to one command.
const EVENTS_PER_PUSH = 500;

/** Everything that a change writes. Pure, so what is stored is a function of the journal alone. */
export function writesFor(change: Change, commitId: string): Write[] {
  const { before, after, transitions } = change;
  const writes: Write[] = [];
  for (let start = 0; start < transitions.length; start += EVENTS_PER_PUSH) {
    const events = transitions.slice(start, start + EVENTS_PER_PUSH).map(({ event }) => JSON.stringify(event));
    writes.push(["RPUSH", keys.journal(after.id), ...events]);
  }
  writes.push(
    ["HSET", keys.task(after.id), "seq", after.seq, "state", JSON.stringify(after), "commit", commitId],
    ...recordWrites(change),
    ...ledgerWrites(change),
    ...transitions.flatMap(noteWrites),
  );
  if (before?.status !== after.status) writes.push(...reindex("tasks", before, after));
  if (!before && after.idempotency) writes.push(["SET", keys.idempotency(after.idempotency.key), after.id]);
  if (isRetirable(after)) writes.push(["ZADD", keys.finished, after.finishedAt ?? 0, after.id]);
  else if (before && isRetirable(before)) writes.push(["ZREM", keys.finished, after.id]);

  writes.push(["PUBLISH", channels.task(after.id), after.status]);
  if (before?.status !== after.status && (after.status === "cancelled" || after.status === "failed")) {
    writes.push(["PUBLISH", channels.halted, after.id]);
  }
  return writes;
}

export function dueWrite(taskId: string, dueAt: number | null): Write {
  return dueAt === null ? ["ZREM", keys.due, taskId] : ["ZADD", keys.due, dueAt, taskId];
}

export function isRetirable(state: TaskState): boolean {
  return isFinal(state) && !state.effects.some(isOpen);
}

function recordWrites({ before, after, transitions }: Change): Write[] {
  const approvals = new Map(
    transitions.flatMap(({ approval }) => (approval ? [[approval.id, approval] as const] : [])),
  );
  const effects = new Map(transitions.flatMap(({ effect }) => (effect ? [[effect.id, effect] as const] : [])));
  const save = (record: { id: string }): Write => ["HSET", keys.task(after.id), record.id, JSON.stringify(record)];
  return [
    ...[...approvals.values()].flatMap((record) => {
      const earlier = before && findCall(before, record.toolCallId)?.approval;
      return [
        save(record),
        ...reindex("approvals", earlier?.id === record.id ? { ...record, ...earlier } : undefined, record),
      ];
    }),
    ...[...effects.values()].flatMap((record) => {
      const earlier = before && findEffect(before, record.id);
      return [save(record), ...reindex("effects", earlier && { ...record, ...earlier }, record)];
    }),
  ];
}

function noteWrites({ event, after }: Transition): Write[] {
  if (event.type !== "memory.saved" && event.type !== "memory.forgotten") return [];
  const { noteId: id, toolCallId } = event.data;
  const note = { format: after.format, id, ...noteHome(after), taskId: after.id, toolCallId };
  return event.type === "memory.saved"
    ? saveNote({ ...note, text: event.data.text, createdAt: Date.parse(event.at) })
    : eraseNote({ ...note, text: "", createdAt: Date.parse(event.data.savedAt) });
}

function ledgerWrites({ before, after, holders }: Change): Write[] {
  const writes: Write[] = [];
  const [was, is] = [watchedKeys(before), watchedKeys(after)];
  for (const key of was.difference(is)) writes.push(["SREM", keys.watchers(key), after.id]);
  for (const key of is.difference(was)) writes.push(["SADD", keys.watchers(key), after.id]);

  for (const [key, holder] of holders.after) {
    if (holder === holders.before.get(key)) continue;
    const expiry = holder?.expiresAt ? ["PXAT", holder.expiresAt] : [];
    writes.push(holder ? ["SET", keys.holder(key), JSON.stringify(holder), ...expiry] : ["DEL", keys.holder(key)]);
    writes.push(["WAKE", keys.watchers(key), keys.due]);
  }
  return writes;
}

/** Deletes a task. The holders of its keys stay: they are what stops its effects from being repeated. */
export function erasureOf(state: TaskState, approvals: ApprovalRecord[], effects: EffectRecord[]): Write[] {
  return [
    ["UNLINK", keys.task(state.id), keys.journal(state.id)],
    ...(state.idempotency ? [["DEL", keys.idempotency(state.idempotency.key)]] : []),
    ["ZREM", keys.finished, state.id],
    dueWrite(state.id, null),
    ...reindex("tasks", state, undefined),
    ...approvals.flatMap((record) => reindex("approvals", record, undefined)),
    ...effects.flatMap((record) => reindex("effects", record, undefined)),
  ];
}
