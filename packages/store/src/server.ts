import type { Redis } from "ioredis";
import { isUnavailable } from "./connection.ts";

/** New tasks are refused above this share of `maxmemory`, which leaves room for the running ones to finish. */
const FULL_SHARE = 0.85;
const MEMORY_CHECK_MS = 100;

function fieldsOf(info: string): Map<string, string> {
  return new Map(info.split("\r\n").map((line) => line.split(":", 2) as [string, string]));
}

/** What Rienda needs to know about the Redis server itself. */
export class Server {
  readonly #redis: Redis;
  #fullness: { checkedAt: number; isFull: Promise<boolean> } | undefined;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  isNearlyFull(): Promise<boolean> {
    const now = performance.now();
    if (!this.#fullness || now - this.#fullness.checkedAt > MEMORY_CHECK_MS) {
      const isFull = this.#redis.info("memory").then((info) => {
        const fields = fieldsOf(info);
        const max = Number(fields.get("maxmemory"));
        return max > 0 && Number(fields.get("used_memory")) >= max * FULL_SHARE;
      });
      this.#fullness = { checkedAt: now, isFull };
    }
    return this.#fullness.isFull;
  }

  /** The ways in which this server's settings break Rienda's promises. */
  async unsafeSettings(): Promise<string[]> {
    const fields = fieldsOf(await this.#redis.info());
    const problems: string[] = [];
    const policy = fields.get("maxmemory_policy");
    if (policy !== undefined && policy !== "noeviction") {
      problems.push(
        `maxmemory-policy is ${policy}, so Redis may drop a claim and an effect may repeat. Set it to noeviction.`,
      );
    }
    if (fields.get("aof_enabled") !== "1") {
      problems.push(
        "appendonly is off, so a restart of Redis loses tasks and claims. Set appendonly yes and appendfsync always.",
      );
      return problems;
    }
    const fsync = await this.#appendFsync();
    if (fsync !== "always") {
      problems.push(
        `appendfsync is ${fsync}, so a crash may lose the latest claims and an effect may repeat. Set it to always.`,
      );
    }
    return problems;
  }

  async #appendFsync(): Promise<string> {
    try {
      return ((await this.#redis.config("GET", "appendfsync")) as string[])[1] ?? "unknown";
    } catch (error) {
      if (isUnavailable(error)) throw error;
      return "unknown (CONFIG is not allowed)";
    }
  }
}
