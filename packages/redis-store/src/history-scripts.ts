import { keys } from "./keys.ts";

/** The replication id is new after each restart and each promotion. A user who may not ask for it has only the counts. */
export const STAMPS = `
local function replication()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and info or ''
end
local function server(info) return string.match(info, 'master_replid:(%x+)') or '' end
local function isStale(writer, ofServer, count)
  local stored = tonumber(string.match(redis.call('HGET', '${keys.writers}', writer) or '0', '^%d+'))
  return stored < tonumber(count) or server(replication()) ~= ofServer or redis.call('EXISTS', '${keys.witness}') == 1
end
local function countWrite(writer, mark)
  local count, marked = string.match(redis.call('HGET', '${keys.writers}', writer) or '0 0', '^(%d+) %d+(.*)')
  local time = redis.call('TIME')
  local counted = string.format('%.0f %.0f', count + 1, time[1] * 1000 + math.floor(time[2] / 1000))
  redis.call('HSET', '${keys.writers}', writer, counted .. (mark or marked))
  return counted
end`;

// A replica refuses this write, which changes nothing. A Redis that is full takes it, and then every write after it.
const AS_PRIMARY = `redis.call('HDEL', KEYS[1], '')`;

export const HISTORY_SCRIPTS = {
  riendaSurvey: `${STAMPS}
${AS_PRIMARY}
local info = replication()
return { redis.call('TIME'), server(info), string.match(info, 'master_replid2:(%x+)') or '',
  redis.call('HGETALL', KEYS[1]), redis.call('EXISTS', '${keys.witness}') }`,
  riendaStamp: `${STAMPS}
${AS_PRIMARY}
if isStale(ARGV[1], ARGV[2], ARGV[3]) then return -1 end
return countWrite(ARGV[1], ARGV[4])`,
  riendaFollow: `${AS_PRIMARY}
redis.call('HSET', KEYS[1], 'server', ARGV[1], 'database', ARGV[2])
return redis.call('HGETALL', KEYS[1])`,
  riendaWitness: `${AS_PRIMARY}
local server, counted = unpack(redis.call('HMGET', KEYS[1], 'server', ARGV[3]))
if server and server ~= ARGV[1] then return 0 end
if tonumber(string.match(counted or '0', '^%d+')) >= tonumber(ARGV[4]) then return 1 end
redis.call('HSET', KEYS[1], 'server', ARGV[1], 'database', ARGV[2], ARGV[3], ARGV[4] .. ' ' .. ARGV[5])
return 1`,
};

/** A writer's `<count> <time>`, or -1 for a stale stamp. */
export type Counted = string | -1;

export interface HistoryScripts {
  /** A hash comes as a list of each field and its value. */
  riendaSurvey(
    writers: string,
  ): Promise<[time: [string, string], server: string, replaced: string, writers: string[], hasWitness: number]>;
  riendaStamp(writers: string, writer: string, server: string, count: number, ...mark: string[]): Promise<Counted>;
  riendaFollow(witness: string, server: string, database: string): Promise<string[]>;
  riendaWitness(
    witness: string,
    ...args: [server: string, database: string, writer: string, count: number, at: number]
  ): Promise<number>;
}
