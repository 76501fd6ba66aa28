import { taskIdOf } from "@rienda/core";
import type { DocumentChange, DocumentKind, DocumentPort, ListedKind } from "@rienda/engine/ports";
import type { Redis } from "ioredis";
import { sendTogether } from "./end-of-turn.ts";
import { keys, PREFIX } from "./keys.ts";
import { logEntryWrites } from "./ledger-log.ts";
import { plainWake, writeAll } from "./scripts.ts";
import type { Write } from "./write-script.ts";

export const HASHES: Record<ListedKind, string> = {
  publication: `${PREFIX}:catalog`,
  source: `${PREFIX}:sources`,
  switch: `${PREFIX}:switches`,
  "api-key": `${PREFIX}:api-keys`,
  erasure: `${PREFIX}:erasures`,
  pause: `${PREFIX}:pauses`,
  "revoked-grant": `${PREFIX}:revoked-grants`,
  "lost-history": `${PREFIX}:lost-history`,
  "key-fence": `${PREFIX}:key-fences`,
  "draft-entry": `${PREFIX}:drafts`,
};

/** A document is a field of its kind's hash, a field of its task's, or the key `<kind>:<id>`. */
function placeOf(kind: DocumentKind, id: string): { key: string; field?: string } {
  if (kind in HASHES) return { key: HASHES[kind as ListedKind], field: id };
  if (kind === "slack-message") return { key: keys.task(taskIdOf(id) ?? ""), field: `slack:${id}` };
  return { key: id === "" ? `${PREFIX}:${kind}` : `${PREFIX}:${kind}:${id}` };
}

export const CONFIG_VERSION_KEY = placeOf("catalog-version", "").key;

const CHAIN = "redis.call('SET', KEYS[1], redis.sha1hex((redis.call('GET', KEYS[1]) or '') .. ARGV[1]))";

function writeOf({ kind, id, text, onlyIfNew, forMs, isChained }: DocumentChange): Write {
  const { key, field } = placeOf(kind, id);
  if (field !== undefined) return text === null ? ["HDEL", key, field] : ["HSET", key, field, text];
  if (text === null) return ["DEL", key];
  if (isChained) return ["EVAL", CHAIN, 1, key, text];
  return ["SET", key, text, ...(forMs ? ["PX", Math.ceil(forMs)] : []), ...(onlyIfNew ? ["NX"] : [])];
}

export function documentPort(redis: Redis): DocumentPort {
  /** A field written after its task was deleted would stay for ever. */
  const isOrphan = async ({ kind, id }: DocumentChange): Promise<boolean> =>
    kind === "slack-message" && (await redis.hexists(placeOf(kind, id).key, "state")) === 0;
  return {
    async get(kind, id) {
      sendTogether(redis);
      const { key, field } = placeOf(kind, id);
      return (await (field === undefined ? redis.get(key) : redis.hget(key, field))) ?? undefined;
    },
    all: async (kind) => new Map(Object.entries(await redis.hgetall(HASHES[kind]))),
    async write(changes) {
      const orphans = await Promise.all(changes.map(isOrphan));
      const kept = changes.filter((_, index) => !orphans[index]);
      const wakings = kept.flatMap(({ wakes }) => (wakes ? [plainWake(keys.watchers(wakes), keys.due)] : []));
      await writeAll(redis, [
        ...kept.map(writeOf),
        ...wakings,
        ...logEntryWrites(kept.flatMap(({ logEntry }) => logEntry ?? [])),
      ]);
    },
  };
}
