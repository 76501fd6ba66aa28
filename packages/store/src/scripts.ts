import type { Redis } from "ioredis";
import { keys } from "./keys.ts";

/**
 * A Redis command, or one of Rienda's own:
 * - `["WAKE", set, due]` makes every task in a set due now, and `["WAKE_FIRST", list, due]` the first of a list;
 * - `["DEL_IF", key, value]` deletes a key that still has this value.
 */
export type Write = (string | number)[];

export interface Commit {
  taskId: string;
  /** Minted before sending, so that the client's resend after a lost reply is recognised. */
  id: string;
  /** The task's `seq` when it was read; 0 if it must not exist. */
  expectedSeq: number;
  /** Keys that must still hold these values; `null` if they must not exist. */
  guards: Map<string, string | null>;
  /** Limits that must not have grown past these sums, counting reservations after `since`. */
  ceilings?: { key: string; since: number; units: number }[];
  writes: Write[];
}

const USED = `
local function used(key, since)
  local units = 0
  for _, entry in ipairs(redis.call('ZRANGEBYSCORE', key, '(' .. since, '+inf')) do
    units = units + tonumber(string.match(entry, '^%S+'))
  end
  return units
end`;

// Every check comes before the first write, so a mismatch leaves nothing behind. Payloads are opaque here.
const COMMIT = `${USED}
local task = redis.call('HMGET', KEYS[1], 'seq', 'commit')
if task[2] == ARGV[1] then return 1 end
if (task[1] or '0') ~= ARGV[2] then return 0 end
local at = 4
for _ = 1, tonumber(ARGV[3]) do
  if (redis.call('GET', ARGV[at]) or '') ~= ARGV[at + 1] then return 0 end
  at = at + 2
end
for _ = 1, tonumber(ARGV[at]) do
  if used(ARGV[at + 1], ARGV[at + 2]) > tonumber(ARGV[at + 3]) then return 0 end
  at = at + 3
end
at = at + 1
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  if ARGV[at + 1] == 'WAKE' then
    for _, id in ipairs(redis.call('SMEMBERS', ARGV[at + 2])) do redis.call('ZADD', ARGV[at + 3], 0, id) end
  elseif ARGV[at + 1] == 'WAKE_FIRST' then
    local id = redis.call('LINDEX', ARGV[at + 2], 0)
    if id then redis.call('ZADD', ARGV[at + 3], 0, id) end
  elseif ARGV[at + 1] == 'DEL_IF' then
    if redis.call('GET', ARGV[at + 2]) == ARGV[at + 3] then redis.call('DEL', ARGV[at + 2]) end
  else
    redis.call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end
return 1`;

const NOW = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const READ = `${NOW}
return { now, redis.call('HGET', KEYS[1], 'state') or '', redis.call('GET', KEYS[2]) or '' }`;

const OLDER_THAN = `${NOW}
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now - tonumber(ARGV[1]), 'LIMIT', ARGV[2], ARGV[3])`;

const USED_OF = `${USED}
return string.format('%.0f', used(KEYS[1], ARGV[1]))`;

const TAKE_DUE = `${NOW}
local ids = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ARGV[1])
for _, id in ipairs(ids) do redis.call('ZADD', KEYS[1], now + tonumber(ARGV[2]), id) end
return ids`;

interface Defined {
  riendaUsed(key: string, since: number): Promise<string>;
  riendaTakeDue(key: string, count: number, forMs: number): Promise<string[]>;
  riendaCommit(key: string, args: (string | number)[]): Promise<number>;
  riendaRead(task: string, catalogVersion: string): Promise<[number, string, string]>;
  riendaOlderThan(key: string, ageMs: number, offset: number, count: number): Promise<string[]>;
}

/** The Lua that Rienda runs. Only `commit` changes a task. */
export class Scripts {
  readonly #redis: Defined;

  constructor(redis: Redis) {
    redis.defineCommand("riendaCommit", { numberOfKeys: 1, lua: COMMIT });
    redis.defineCommand("riendaRead", { numberOfKeys: 2, lua: READ });
    redis.defineCommand("riendaOlderThan", { numberOfKeys: 1, lua: OLDER_THAN });
    redis.defineCommand("riendaUsed", { numberOfKeys: 1, lua: USED_OF });
    redis.defineCommand("riendaTakeDue", { numberOfKeys: 1, lua: TAKE_DUE });
    this.#redis = redis as unknown as Defined;
  }

  /** Returns `false`, having written nothing, if anything that the commit relied on has changed. */
  async commit({ taskId, id, expectedSeq, guards, ceilings = [], writes }: Commit): Promise<boolean> {
    const args: (string | number)[] = [id, expectedSeq, guards.size];
    for (const [key, value] of guards) args.push(key, value ?? "");
    args.push(ceilings.length, ...ceilings.flatMap(({ key, since, units }) => [key, since, units]));
    for (const write of writes) args.push(write.length, ...write);
    return (await this.#redis.riendaCommit(keys.task(taskId), args)) === 1;
  }

  /** A task's stored state (empty if there is none), with Redis's time. */
  async read(taskId: string): Promise<{ now: number; state: string; catalogVersion: string }> {
    const [now, state, catalogVersion] = await this.#redis.riendaRead(keys.task(taskId), keys.catalogVersion);
    return { now, state, catalogVersion };
  }

  /** The units reserved in a limit's bucket after `since`. */
  async used(bucket: string, since: number): Promise<number> {
    return Number(await this.#redis.riendaUsed(keys.limit(bucket), since));
  }

  /** Members whose time has come. Each is put off by `forMs`, so that nobody else takes it unless its taker dies. */
  takeDue(key: string, count: number, forMs: number): Promise<string[]> {
    return this.#redis.riendaTakeDue(key, count, forMs);
  }

  /** Members of a set scored by time that are at least `ageMs` old by Redis's clock. */
  olderThan(key: string, ageMs: number, offset: number, count: number): Promise<string[]> {
    return this.#redis.riendaOlderThan(key, ageMs, offset, count);
  }
}

/** Writes that concern no task's state, all or none. */
export async function writeAll(redis: Redis, writes: Write[]): Promise<void> {
  if (writes.length === 0) return;
  const results = await redis.multi(writes.map(([name, ...args]) => [String(name).toLowerCase(), ...args])).exec();
  for (const [error] of results ?? []) if (error) throw error;
}
