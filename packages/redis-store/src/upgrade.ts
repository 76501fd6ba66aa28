import { documentsOfPastFailover } from "@rienda/engine/ports";
import type { Redis } from "ioredis";
import { documentPort } from "./documents.ts";
import { keys } from "./keys.ts";

/** Format 2 noted a promotion under a key of its own. Tasks from before it may still have lost claims. */
export async function failoverDocuments(redis: Redis): Promise<ReturnType<typeof documentsOfPastFailover>> {
  const { replaced, at } = await redis.hgetall(keys.failover);
  return replaced ? documentsOfPastFailover(replaced, Number(at)) : [];
}

export async function upgradeFailover(redis: Redis): Promise<void> {
  const documents = await failoverDocuments(redis);
  if (documents.length === 0) return;
  await documentPort(redis).write(documents);
  await redis.del(keys.failover);
}
