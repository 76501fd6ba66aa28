import type { Stamp } from "@rienda/engine/ports";
import type { Redis } from "ioredis";
import { type Counted, HISTORY_SCRIPTS, type HistoryScripts, STAMPS } from "./history-scripts.ts";
import { QUEUE_SCRIPTS, type QueueScripts } from "./queue-scripts.ts";

/**
 * A Redis command, or one of Rienda's own:
 * - `["WAKE", set, due, id]` makes every other task in a set due now, `["WAKE_AT", list, due, index]` one of a list, and
 *   `["WAKE_AMONG", list, due, count, id]` that one, if it is among the list's first;
 * - `["DUE_UNLESS_WOKEN", due, id, at]` sets a task's due time, or with "" removes it, unless the task has been woken;
 * - `["DEL_IF", key, value]` deletes a key that still has this value, and `["SET_IF", key, value, next]` replaces it;
 * - `["ADD", hash, field, amount, forMs]` adds to a total, and renews the hash when that total is new;
 * - `["RESERVE", limit, entry, at, since, forMs]` and `["RELEASE", limit, entry]` keep a limit and its sum in step.
 */
export type Write = (string | number)[];

export interface Conditional {
  /** The task's hash. */
  key: string;
  id: string;
  seq: number;
  head: string;
  /** Keys that must still hold these values; `null` if they must not exist. */
  guards: [key: string, text: string | null][];
  ceilings: { key: string; since: number; units: number }[];
  writes: Write[];
  stamp?: Stamp;
}

// A limit is a sorted set of entries `<units> <call id>`, and their sum beside it, so that no request adds them all up.
// Each entry is taken off the sum once, when it leaves the window. Format 1 kept no sum, which is then made on first use.
const LIMITS = `
local function units(entry) return string.format('%.0f', math.min(tonumber(string.match(entry, '^%S+')), 2e15)) end
local function used(key, since)
  local sum = key .. ':sum'
  local newest = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
  if not newest or tonumber(newest) <= tonumber(since) then
    redis.call('UNLINK', key, sum)
    return '0'
  end
  if redis.call('EXISTS', sum) == 0 then
    for _, entry in ipairs(redis.call('ZRANGE', key, 0, -1)) do redis.call('INCRBY', sum, units(entry)) end
    redis.call('PEXPIRE', sum, math.max(1, redis.call('PTTL', key)))
  end
  local expired = redis.call('ZRANGEBYSCORE', key, '-inf', since)
  for _, entry in ipairs(expired) do redis.call('DECRBY', sum, units(entry)) end
  if #expired > 0 then redis.call('ZREMRANGEBYSCORE', key, '-inf', since) end
  return redis.call('GET', sum) or '0'
end`;

const WAKE = `
local function wake(watchers, due, except)
  for _, id in ipairs(redis.call('SMEMBERS', watchers)) do
    if id ~= except then redis.call('ZADD', due, 0, id) end
  end
end`;

/** `WAKE` as a plain command, for use outside a commit. */
export function plainWake(watchers: string, due: string): Write {
  return ["EVAL", `${WAKE}\nwake(KEYS[1], KEYS[2])`, 2, watchers, due];
}

// Every check comes before the first write, so a mismatch leaves nothing behind. Payloads are opaque here.
// Redis undoes nothing when a script fails, so a hint that an ACL forbids, or a total that overflows, is passed over.
const WRITE_IF = `${LIMITS}${WAKE}${STAMPS}
local writer = ARGV[4]
local function taken() return writer == '' and 1 or countWrite(writer) end
if writer ~= '' and isStale(writer, ARGV[5], ARGV[6]) then return -1 end
local task = redis.call('HMGET', KEYS[1], 'seq', 'commit', 'head')
if task[2] == ARGV[1] then return taken() end
if (task[1] or '0') ~= ARGV[2] or (task[3] or ARGV[3]) ~= ARGV[3] then return 0 end
local at = 8
for _ = 1, tonumber(ARGV[7]) do
  if (redis.call('GET', ARGV[at]) or '') ~= ARGV[at + 1] then return 0 end
  at = at + 2
end
for _ = 1, tonumber(ARGV[at]) do
  if tonumber(used(ARGV[at + 1], ARGV[at + 2])) > tonumber(ARGV[at + 3]) then return 0 end
  at = at + 3
end
at = at + 1
while at <= #ARGV do
  local last, name, key, value = at + tonumber(ARGV[at]), ARGV[at + 1], ARGV[at + 2], ARGV[at + 3]
  if name == 'WAKE' then
    wake(key, value, ARGV[at + 4])
  elseif name == 'DUE_UNLESS_WOKEN' then
    if redis.call('ZSCORE', key, value) ~= '0' then
      if ARGV[at + 4] == '' then redis.call('ZREM', key, value) else redis.call('ZADD', key, ARGV[at + 4], value) end
    end
  elseif name == 'WAKE_AT' then
    local id = redis.call('LINDEX', key, ARGV[at + 4])
    if id then redis.call('ZADD', value, 0, id) end
  elseif name == 'WAKE_AMONG' then
    if redis.call('LPOS', key, ARGV[at + 5], 'MAXLEN', ARGV[at + 4]) then redis.call('ZADD', value, 0, ARGV[at + 5]) end
  elseif name == 'DEL_IF' then
    if redis.call('GET', key) == value then redis.call('DEL', key) end
  elseif name == 'SET_IF' then
    if redis.call('GET', key) == value then redis.call('SET', key, ARGV[at + 4], 'KEEPTTL') end
  elseif name == 'RESERVE' then
    used(key, ARGV[at + 5])
    if redis.call('ZADD', key, 'NX', ARGV[at + 4], value) == 1 then redis.call('INCRBY', key .. ':sum', units(value)) end
    redis.call('PEXPIRE', key, ARGV[at + 6])
    redis.call('PEXPIRE', key .. ':sum', ARGV[at + 6])
  elseif name == 'RELEASE' then
    if redis.call('ZREM', key, value) == 1 and redis.call('EXISTS', key .. ':sum') == 1 then
      redis.call('DECRBY', key .. ':sum', units(value))
    end
  elseif name == 'ADD' then
    if redis.pcall('HINCRBY', key, value, ARGV[at + 4]) == tonumber(ARGV[at + 4]) then redis.call('PEXPIRE', key, ARGV[at + 5]) end
  elseif name == 'PUBLISH' then
    redis.pcall(unpack(ARGV, at + 1, last))
  else
    redis.call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end
return taken()`;

const NOW = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const SCRIPTS = {
  riendaWriteIf: WRITE_IF,
  ...QUEUE_SCRIPTS,
  ...HISTORY_SCRIPTS,
  riendaRead: `${NOW}
local states = {}
for at, task in ipairs(ARGV) do states[at] = redis.pcall('HGET', task, 'state') or '' end
return { now, redis.call('GET', KEYS[1]) or '', states }`,
  riendaOlderThan: `${NOW}
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now - tonumber(ARGV[1]), 'LIMIT', ARGV[2], ARGV[3])`,
  riendaUsed: `${LIMITS}
return used(KEYS[1], ARGV[1])`,
  riendaTakeDue: `${NOW}
local ids = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ARGV[1])
for _, id in ipairs(ids) do redis.call('ZADD', KEYS[1], now + tonumber(ARGV[2]), id) end
return ids`,
  riendaJoin: `${NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], now + tonumber(ARGV[2]), ARGV[1])
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[2]) then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end`,
  riendaMembers: `${NOW}
return redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. string.format('%.0f', now), '+inf')`,
};

/** A connection that knows Rienda's Lua. Every time in it is Redis's own. */
export interface Scripted extends Redis, QueueScripts, HistoryScripts {
  riendaWriteIf(key: string, args: (string | number)[]): Promise<Counted | 0 | 1>;
  /** A key that cannot be read fails only its own task. */
  riendaRead(
    configVersion: string,
    tasks: string[],
  ): Promise<[now: number, version: string, states: (string | Error)[]]>;
  /** Members of a set scored by time that are at least `ageMs` old. */
  riendaOlderThan(key: string, ageMs: number, offset: number, count: number): Promise<string[]>;
  /** The units reserved in a limit after `since`. */
  riendaUsed(key: string, since: number): Promise<string>;
  /** Members whose time has come. Each is put off by `forMs`, so that nobody else takes it unless its taker dies. */
  riendaTakeDue(key: string, count: number, forMs: number): Promise<string[]>;
  riendaJoin(key: string, member: string, forMs: number): Promise<null>;
  riendaMembers(key: string): Promise<string[]>;
}

export function withScripts(redis: Redis): Scripted {
  for (const [name, lua] of Object.entries(SCRIPTS)) redis.defineCommand(name, { numberOfKeys: 1, lua });
  return redis as Scripted;
}

/** Gives 0, having written nothing, if anything that the writes relied on has changed. With no stamp, 1 is success. */
export function writeIf(redis: Scripted, conditional: Conditional): Promise<Counted | 0 | 1> {
  const { key, id, seq, head, guards, ceilings, writes } = conditional;
  const { writer = "", server = "", count = 0 } = conditional.stamp ?? {};
  const args: (string | number)[] = [id, seq, head, writer, server, count, guards.length];
  for (const [guarded, text] of guards) args.push(guarded, text ?? "");
  args.push(ceilings.length);
  for (const ceiling of ceilings) args.push(ceiling.key, ceiling.since, ceiling.units);
  for (const write of writes) args.push(write.length, ...write);
  sendTogether(redis);
  return redis.riendaWriteIf(key, args);
}

/** The commands of this turn of the event loop leave in one write, so that Redis flushes its disk once for all of them. */
export function sendTogether({ stream, status }: Redis): void {
  if (status !== "ready" || stream.writableCorked) return;
  stream.cork();
  setImmediate(() => stream.uncork());
}

/** Plain commands that concern no task's state, all or none. */
export async function writeAll(redis: Redis, writes: Write[]): Promise<void> {
  if (writes.length === 0) return;
  const results = await redis.multi(writes.map(([name, ...args]) => [String(name).toLowerCase(), ...args])).exec();
  for (const [error] of results ?? []) if (error) throw error;
}
