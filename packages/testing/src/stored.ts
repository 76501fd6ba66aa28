import type { Redis } from "ioredis";
import type pg from "pg";

/** What a test may see or tamper with behind the services' back, the same on each store. */
export interface Stored {
  /** When the sweeper must next look at a task, if ever. */
  dueAt(taskId: string): Promise<number | undefined>;
  makeDue(taskId: string): Promise<unknown>;
  leaveLine(taskId: string): Promise<unknown>;
  state(taskId: string): Promise<string>;
  setState(taskId: string, state: string): Promise<unknown>;
  format(): Promise<string>;
  setFormat(format: number): Promise<unknown>;
  apiKeys(): Promise<string[]>;
  idempotencyKeys(): Promise<string[]>;
  /** Whether the gateway has heard that a task's client gave up. */
  isGivenUp(taskId: string): Promise<boolean>;
  journalBytes(taskId: string): Promise<number>;
  bytes(): Promise<number>;
  /** Every key, member, field and value, or every row. */
  text(): Promise<string>;
}

export function storedInRedis(redis: Redis): Stored {
  const bytesOf = async (key: string): Promise<number> => (await redis.memory("USAGE", key, "SAMPLES", 0)) ?? 0;
  return {
    async dueAt(taskId) {
      const score = await redis.zscore("{rienda}:due", taskId);
      return score === null ? undefined : Number(score);
    },
    makeDue: (taskId) => redis.zadd("{rienda}:due", 0, taskId),
    leaveLine: async (taskId) =>
      Promise.all((await redis.keys("{rienda}:line:*")).map((line) => redis.lrem(line, 0, taskId))),
    state: async (taskId) => (await redis.hget(`{rienda}:task:${taskId}`, "state")) ?? "",
    setState: (taskId, state) => redis.hset(`{rienda}:task:${taskId}`, "state", state),
    format: async () => (await redis.get("{rienda}:format")) ?? "",
    setFormat: (format) => redis.set("{rienda}:format", format),
    apiKeys: async () => Object.entries(await redis.hgetall("{rienda}:api-keys")).flat(),
    idempotencyKeys: () => redis.keys("{rienda}:idempotency:*"),
    isGivenUp: async (taskId) => (await redis.exists(`{rienda}:given-up:${taskId}`)) === 1,
    journalBytes: (taskId) => bytesOf(`{rienda}:journal:${taskId}`),
    bytes: async () => sum(await Promise.all((await redis.keys("*")).map(bytesOf))),
    async text() {
      const readers: Record<string, (key: string) => Promise<unknown>> = {
        string: (key) => redis.get(key),
        hash: (key) => redis.hgetall(key),
        list: (key) => redis.lrange(key, 0, -1),
        set: (key) => redis.smembers(key),
        zset: (key) => redis.call("ZRANGE", key, 0, -1),
        stream: (key) => redis.xrange(key, "-", "+"),
      };
      const read = async (key: string): Promise<unknown> => [key, await readers[await redis.type(key)]?.(key)];
      return JSON.stringify(await Promise.all((await redis.keys("*")).map(read)));
    },
  };
}

export function storedInPostgres(pool: pg.Pool): Stored {
  const column = async (text: string, ...values: unknown[]): Promise<string[]> =>
    (await pool.query<[string]>({ text, values, rowMode: "array" })).rows.flat();
  return {
    dueAt: async (taskId) => (await column("select at from rienda.due where task_id = $1", taskId)).map(Number)[0],
    makeDue: (taskId) => column("select rienda.make_due(array[$1])", taskId),
    leaveLine: (taskId) => column("delete from rienda.lines where task_id = $1", taskId),
    state: async (taskId) => (await column("select state from rienda.tasks where id = $1", taskId)).join(),
    setState: (taskId, state) => column("update rienda.tasks set state = $2 where id = $1", taskId, state),
    format: async () => (await column("select text::json #>> '{}' from rienda.documents where kind = 'format'")).join(),
    setFormat: (format) => column("update rienda.documents set text = $1 where kind = 'format'", `"${format}"`),
    apiKeys: () => column("select id, text from rienda.documents where kind = 'api-key'"),
    idempotencyKeys: () => column("select key from rienda.idempotency"),
    isGivenUp: async (taskId) =>
      (await column("select id from rienda.documents where kind = 'given-up' and id = $1", taskId)).length > 0,
    journalBytes: async (taskId) =>
      Number(await column("select sum(octet_length(event)) from rienda.events where task_id = $1", taskId)),
    async text() {
      const tables = await column("select tablename from pg_tables where schemaname = 'rienda'");
      return (
        await column(tables.map((table) => `select t::text from rienda.${table} as t`).join(" union all "))
      ).join();
    },
    // Of the live rows as text: a table's files shrink only when it is vacuumed.
    async bytes() {
      const tables = await column("select tablename from pg_tables where schemaname = 'rienda'");
      const sizes = tables.map((table) => `select sum(octet_length(t::text)) from rienda.${table} as t`);
      return sum((await column(sizes.join(" union all "))).map(Number));
    },
  };
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
