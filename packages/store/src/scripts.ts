import type { Redis } from "ioredis";
import { keys } from "./keys.ts";

/** A Redis command, or `["WAKE", watchers, due]`, which makes every task in a set due now. */
export type Write = (string | number)[];

export interface Commit {
  taskId: string;
  /** Minted before sending, so that the client's resend after a lost reply is recognised. */
  id: string;
  /** The task's `seq` when it was read; 0 if it must not exist. */
  expectedSeq: number;
  /** Keys that must still hold these values; `null` if they must not exist. */
  guards: Map<string, string | null>;
  writes: Write[];
}

// Every check comes before the first write, so a mismatch leaves nothing behind. Payloads are opaque here.
const COMMIT = `
local task = redis.call('HMGET', KEYS[1], 'seq', 'commit')
if task[2] == ARGV[1] then return 1 end
if (task[1] or '0') ~= ARGV[2] then return 0 end
local at = 4
for _ = 1, tonumber(ARGV[3]) do
  if (redis.call('GET', ARGV[at]) or '') ~= ARGV[at + 1] then return 0 end
  at = at + 2
end
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  if ARGV[at + 1] == 'WAKE' then
    for _, id in ipairs(redis.call('SMEMBERS', ARGV[at + 2])) do redis.call('ZADD', ARGV[at + 3], 0, id) end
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

interface Defined {
  riendaCommit(key: string, args: (string | number)[]): Promise<number>;
  riendaRead(task: string, catalogVersion: string): Promise<[number, string, string]>;
  riendaOlderThan(key: string, ageMs: number, offset: number, count: number): Promise<string[]>;
}

/** The Lua that Rienda runs. Only `commit` writes. */
export class Scripts {
  readonly #redis: Defined;

  constructor(redis: Redis) {
    redis.defineCommand("riendaCommit", { numberOfKeys: 1, lua: COMMIT });
    redis.defineCommand("riendaRead", { numberOfKeys: 2, lua: READ });
    redis.defineCommand("riendaOlderThan", { numberOfKeys: 1, lua: OLDER_THAN });
    this.#redis = redis as unknown as Defined;
  }

  /** Returns `false`, having written nothing, if anything that the commit relied on has changed. */
  async commit({ taskId, id, expectedSeq, guards, writes }: Commit): Promise<boolean> {
    const args: (string | number)[] = [id, expectedSeq, guards.size];
    for (const [key, value] of guards) args.push(key, value ?? "");
    for (const write of writes) args.push(write.length, ...write);
    return (await this.#redis.riendaCommit(keys.task(taskId), args)) === 1;
  }

  /** A task's stored state (empty if there is none), with Redis's time. */
  async read(taskId: string): Promise<{ now: number; state: string; catalogVersion: string }> {
    const [now, state, catalogVersion] = await this.#redis.riendaRead(keys.task(taskId), keys.catalogVersion);
    return { now, state, catalogVersion };
  }

  /** Members of a set scored by time that are at least `ageMs` old by Redis's clock. */
  olderThan(key: string, ageMs: number, offset: number, count: number): Promise<string[]> {
    return this.#redis.riendaOlderThan(key, ageMs, offset, count);
  }
}
