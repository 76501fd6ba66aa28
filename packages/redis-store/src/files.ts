import type { FilePort, FileReference } from "@rienda/engine/ports/files";
import type { Redis } from "ioredis";
import { keys } from "./keys.ts";

// Each script is given the keys and the arguments of `run`, in that order.
const ADD_REFERENCE = `
redis.call('HSET', KEYS[1], ARGV[2], ARGV[5])
redis.call('SADD', KEYS[2], ARGV[1])
redis.call('ZADD', KEYS[4], ARGV[4], ARGV[3])
return redis.call('HEXISTS', KEYS[3], '0')`;

const RESCHEDULE = `
if redis.call('HEXISTS', KEYS[1], ARGV[2]) == 1 then redis.call('ZADD', KEYS[4], ARGV[4], ARGV[3]) end`;

const RELEASE = `
redis.call('HDEL', KEYS[1], ARGV[2])
redis.call('ZREM', KEYS[4], ARGV[3])
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SREM', KEYS[2], ARGV[1]) end
if redis.call('EXISTS', KEYS[2]) == 0 then redis.call('UNLINK', KEYS[3]) end`;

const WRITE = `if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[2], ARGV[1], ARGV[2]) end`;

/** How a reference is written among the reviews. One that is never due stays there, with an infinite score. */
export function referenceIn(member: string): FileReference {
  const [blob = "", fileId = "", referrer = ""] = member.split(" ");
  return { blob, fileId, referrer };
}

export function filePort(redis: Redis): FilePort {
  function run(
    script: string,
    { blob, fileId, referrer }: FileReference,
    ...more: (string | number)[]
  ): Promise<unknown> {
    const named = [keys.references(fileId), keys.filesOf(blob), keys.blob(blob), keys.reviews];
    return redis.eval(script, named.length, ...named, fileId, referrer, `${blob} ${fileId} ${referrer}`, ...more);
  }

  return {
    addReference: async (reference, text, reviewAt) => (await run(ADD_REFERENCE, reference, reviewAt, text)) === 1,
    reschedule: async (reference, reviewAt) => void (await run(RESCHEDULE, reference, reviewAt ?? "+inf")),
    release: async (reference) => void (await run(RELEASE, reference)),
    async referrers(fileId, count) {
      const referrers = (await redis.hrandfield(keys.references(fileId), count)) as string[];
      const texts = referrers.length > 0 ? await redis.hmget(keys.references(fileId), ...referrers) : [];
      return new Map(referrers.flatMap((referrer, index) => (texts[index] ? [[referrer, texts[index]]] : [])));
    },
    due: async (now, count) =>
      (await redis.zrangebyscore(keys.reviews, "-inf", now, "LIMIT", 0, count)).map(referenceIn),
    write: async (blob, part, bytes) =>
      void (await redis.eval(WRITE, 2, keys.filesOf(blob), keys.blob(blob), part, bytes)),
    read: async (blob, part) => (await redis.hgetBuffer(keys.blob(blob), String(part))) ?? undefined,
  };
}
