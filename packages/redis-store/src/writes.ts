import { type Share, taskIdOf } from "@rienda/core";
import { type Commit, DAYS_KEPT, type Deletion, OF_TASK, type RecordChange } from "@rienda/engine/ports";
import { flatMapped } from "@rienda/protocol";
import { reindex } from "./indexes.ts";
import { keys } from "./keys.ts";
import { logEntryWrites } from "./ledger-log.ts";
import { notificationWrites } from "./outbox.ts";
import type { Write } from "./write-script.ts";

// Lua can pass only a few thousand arguments to one command.
const EVENTS_PER_PUSH = 500;
const TOTALS_KEPT_MS = (DAYS_KEPT + 1) * 86_400_000;

/** A commit as Redis commands. The line's wake-up comes after the task's own due time, which must not undo it. */
export function writesOf(commit: Commit): Write[] {
  const { taskId, totals, finishedAt } = commit;
  return [
    ...journalWrites(commit),
    ...flatMapped(commit.records, (change) => recordWrites(change, commit.state.isOutline)),
    ...commit.shares.map(shareWrite),
    ...flatMapped(commit.notifications, notificationWrites),
    ...logEntryWrites(commit.logEntries),
    ...flatMapped(totals, ({ date, figure, amount }) =>
      amount ? [["ADD", keys.day(date), figure, amount, TOTALS_KEPT_MS]] : [],
    ),
    ...idempotencyWrites(commit),
    ...(finishedAt === undefined ? [] : [scheduled(keys.finished, taskId, finishedAt)]),
    ...sharedKeyWrites(commit),
    commit.keepsWakeUp
      ? ["DUE_UNLESS_WOKEN", keys.due, taskId, commit.dueAt ?? ""]
      : scheduled(keys.due, taskId, commit.dueAt),
    ...lineWrites(commit),
    ...commit.hints.map(({ channel, message }) => ["PUBLISH", keys.channel(channel), message]),
  ];
}

function scheduled(key: string, taskId: string, at: number | null): Write {
  return at === null ? ["ZREM", key, taskId] : ["ZADD", key, at, taskId];
}

function journalWrites({ id, taskId, events, rewritten = [], state }: Commit): Write[] {
  if (events.length === 0) return [];
  const writes = rewritten.map((event): Write => ["LSET", keys.journal(taskId), event.seq - 1, JSON.stringify(event)]);
  for (let start = 0; start < events.length; start += EVENTS_PER_PUSH) {
    const texts = events.slice(start, start + EVENTS_PER_PUSH).map((event) => JSON.stringify(event));
    writes.push(["RPUSH", keys.journal(taskId), ...texts]);
  }
  const fields = ["seq", state.seq, "head", state.head, "state", JSON.stringify(state), "commit", id];
  return [...writes, ["HSET", keys.task(taskId), ...fields]];
}

function recordWrites({ collection, before, after, text }: RecordChange, isOutline = false): Write[] {
  const moves = reindex(collection, before, after);
  if (collection === "tasks") return moves;
  if (collection === "notes") {
    const key = keys.note((after ?? before)?.id ?? "");
    return [after ? ["SET", key, JSON.stringify(after)] : ["DEL", key], ...moves];
  }
  // A whole state holds all of a pending approval, and memory is too dear to keep it twice.
  if (!after || (collection === "approvals" && after.status === "pending" && !isOutline)) return moves;
  return [["HSET", keys.task(taskIdOf(after.id) ?? ""), after.id, text ?? JSON.stringify(after)], ...moves];
}

function shareWrite({ move, bucket, toolCallId, units, at, windowMs, keepMs = windowMs }: Share): Write {
  const [key, entry] = [keys.limit(bucket), `${units} ${toolCallId}`];
  return move === "reserve" ? ["RESERVE", key, entry, at, at - windowMs, keepMs] : ["RELEASE", key, entry];
}

function idempotencyWrites({ taskId, idempotency }: Commit): Write[] {
  if (!idempotency) return [];
  return "take" in idempotency
    ? [["SET", keys.idempotency(idempotency.take), taskId]]
    : [["DEL_IF", keys.idempotency(idempotency.free), taskId]];
}

function sharedKeyWrites({ taskId, sharedKeys, watch, unwatch }: Commit): Write[] {
  return [
    ...unwatch.map((key) => ["SREM", keys.watchers(key), taskId]),
    ...flatMapped(sharedKeys, ([key, value]) => {
      const expiry = value?.expiresAt ? ["PXAT", value.expiresAt] : [];
      return [
        value ? ["SET", keys.shared(key), JSON.stringify(value), ...expiry] : ["DEL", keys.shared(key)],
        ["WAKE", keys.watchers(key), keys.due, taskId],
      ];
    }),
    ...watch.map((key) => ["SADD", keys.watchers(key), taskId]),
  ];
}

function lineWrites({ taskId, lines }: Commit): Write[] {
  return flatMapped(lines, ({ line, places, move }): Write[] => {
    const key = keys.line(line);
    if (move === "leave")
      return [
        ["LREM", key, 1, taskId],
        ["WAKE_AT", key, keys.due, places - 1],
      ];
    return [...(move === "join" ? [["RPUSH", key, taskId]] : []), ["WAKE_AMONG", key, keys.due, places, taskId]];
  });
}

export function deletionWrites({ taskId, state, records, keep, holders, logEntries }: Deletion): Write[] {
  return [
    ["UNLINK", keys.task(taskId), keys.journal(taskId)],
    ...(state?.idempotency ? [["DEL_IF", keys.idempotency(state.idempotency.key), taskId]] : []),
    scheduled(keys.finished, taskId, null),
    scheduled(keys.due, taskId, null),
    ...reindex("tasks", state, undefined),
    ...OF_TASK.flatMap((collection) => records[collection].flatMap((record) => reindex(collection, record, undefined))),
    ...keep.flatMap((after) => recordWrites({ collection: "effects", before: undefined, after })),
    ...logEntryWrites(logEntries),
    ...holders.map(({ key, was, now }) => ["SET_IF", keys.shared(key), JSON.stringify(was), JSON.stringify(now)]),
  ];
}
