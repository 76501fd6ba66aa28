import { type ApprovalRecord, pendingApprovals, type TaskState, taskIdOf } from "@rienda/core";
import {
  boundsOf,
  type Collection,
  ID_PREFIX,
  type Listed,
  OF_TASK,
  type RecordPort,
  scanAmong,
  sharedReads,
  type TaskRecords,
} from "@rienda/engine/ports";
import type { Redis } from "ioredis";
import { idOfCursor, indexKey, reindex } from "./indexes.ts";
import { keys } from "./keys.ts";
import { type Write, writeAll } from "./scripts.ts";

/** These outlive their task, so they are not fields of its hash. */
const OWN_KEY: Partial<Record<Collection, (id: string) => string>> = { notes: keys.note, deliveries: keys.delivery };

function pendingIn(state: string | null | undefined): ApprovalRecord[] {
  return state ? pendingApprovals(JSON.parse(state) as TaskState) : [];
}

export function recordPort(redis: Redis): RecordPort {
  // A task's pending approvals are all in its state, which can be large, and they tend to be asked for together.
  const pendingOf = sharedReads(async (taskId) => pendingIn(await redis.hget(keys.task(taskId), "state")));

  async function stored<C extends Collection>(collection: C, id: string): Promise<Listed[C] | undefined> {
    const [key, task] = [OWN_KEY[collection]?.(id), keys.task(taskIdOf(id) ?? "")];
    const text = await (key ? redis.get(key) : redis.hget(task, collection === "tasks" ? "state" : id));
    return text ? (JSON.parse(text) as Listed[C]) : undefined;
  }

  async function get<C extends Collection>(collection: C, id: string): Promise<Listed[C] | undefined> {
    if (collection !== "approvals") return stored(collection, id);
    const [settled, pending] = await Promise.all([stored(collection, id), pendingOf(taskIdOf(id) ?? "")]);
    // One that is settled between the two reads is in neither.
    return settled ?? (pending.find((approval) => approval.id === id) as Listed[C]) ?? stored(collection, id);
  }

  const ofTask = sharedReads(async (taskId): Promise<TaskRecords> => {
    const fields = await redis.hgetall(keys.task(taskId));
    const pick = <C extends Collection>(collection: C): Listed[C][] =>
      Object.entries(fields).flatMap(([id, text]) =>
        id.startsWith(ID_PREFIX[collection]) ? (JSON.parse(text) as Listed[C]) : [],
      );
    const approvals = [...pick("approvals"), ...pendingIn(fields.state)];
    return { approvals, questions: pick("questions"), effects: pick("effects") };
  });

  return {
    get,
    ofTask,

    async scan(collection, scan) {
      type Item = Listed[typeof collection];
      const inTask = OF_TASK.find((name) => name === collection);
      if (scan.taskId !== undefined && inTask) return scanAmong((await ofTask(scan.taskId))[inTask] as Item[], scan);
      const key = indexKey(collection, scan.where[0]);
      const { above, below } = boundsOf(scan);
      const [min, max] = [above === undefined ? "-" : `(${above}`, below === undefined ? "+" : `(${below}`];
      const cursors = await (scan.order === "newest"
        ? redis.zrevrangebylex(key, max, min, "LIMIT", 0, scan.count)
        : redis.zrangebylex(key, min, max, "LIMIT", 0, scan.count));
      const records = await Promise.all(cursors.map((cursor) => get(collection, idOfCursor(cursor))));
      return {
        records: records.filter((record) => record !== undefined),
        next: cursors.length < scan.count ? null : (cursors.at(-1) ?? null),
      };
    },

    count: (collection, status) => redis.zcard(indexKey(collection, ["status", status])),

    async totals(dates) {
      const days = await Promise.all(dates.map((date) => redis.hgetall(keys.day(date))));
      return days.map((day) => Object.fromEntries(Object.entries(day).map(([figure, sum]) => [figure, Number(sum)])));
    },

    postpone: (taskId, finishedAt) => writeAll(redis, [["ZADD", keys.finished, "XX", finishedAt, taskId]]),

    erase(collection, records) {
      const writes = records.flatMap((record): Write[] => [
        collection === "effects"
          ? ["HDEL", keys.task(taskIdOf(record.id) ?? ""), record.id]
          : ["DEL", OWN_KEY[collection]?.(record.id) ?? ""],
        ...("endpoint" in record ? [["ZREM", keys.lane(record.endpoint), record.id]] : []),
        ...reindex(collection, record, undefined),
      ]);
      return writeAll(redis, writes);
    },
  };
}
