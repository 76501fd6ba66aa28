import type { Redis } from "ioredis";
import { isUnavailable } from "./connection.ts";
import { keys } from "./keys.ts";

/** New tasks are refused above this share of `maxmemory`, which leaves room for the running ones to finish. */
const FULL_SHARE = 0.85;
const MEMORY_CHECK_MS = 100;

const FULL = {
  message: "Redis is near its memory limit, so new tasks are refused while the running ones finish.",
  remedy: "Raise maxmemory, or export finished tasks and effects, and shorten `retention` or `ledgerRetention`.",
};

/** What Rienda needs to know about the Redis server itself. */
export class Server {
  readonly #redis: Redis;
  #fullness: { checkedAt: number; answer: Promise<typeof FULL | undefined> } | undefined;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  fullness(): Promise<typeof FULL | undefined> {
    const now = performance.now();
    if (!this.#fullness || now - this.#fullness.checkedAt > MEMORY_CHECK_MS) {
      const answer = this.#info("memory").then((fields) => {
        const max = Number(fields?.get("maxmemory"));
        return max > 0 && Number(fields?.get("used_memory")) >= max * FULL_SHARE ? FULL : undefined;
      });
      this.#fullness = { checkedAt: now, answer };
    }
    return this.#fullness.answer;
  }

  /** Whether this user may use the channels that hints go over. */
  async mayPublish(): Promise<boolean> {
    try {
      await this.#redis.publish(keys.channel("probe"), "");
      return true;
    } catch (error) {
      if (isUnavailable(error)) throw error;
      return false;
    }
  }

  /** `undefined` if this user may not ask. */
  async #info(section: string): Promise<Map<string, string> | undefined> {
    try {
      const lines = (await this.#redis.info(section)).split("\r\n");
      return new Map(lines.map((line) => line.split(":", 2) as [string, string]));
    } catch (error) {
      if (isUnavailable(error)) throw error;
      return undefined;
    }
  }

  /** The settings under which this server could forget a write that it has acknowledged. */
  async unsafeSettings(): Promise<string[]> {
    const fields = await this.#info("default");
    if (!fields)
      return ["Redis's user may not run INFO, so appendonly, appendfsync and maxmemory-policy cannot be read."];
    const policy = fields.get("maxmemory_policy") ?? "not shown by INFO";
    const ofMemory = policy === "noeviction" ? [] : [`Redis's maxmemory-policy is ${policy}.`];
    if (fields.get("aof_enabled") !== "1") return [...ofMemory, "Redis's appendonly is off."];
    const [fsync, isSkipped] = await Promise.all([
      this.#setting("appendfsync"),
      this.#setting("no-appendfsync-on-rewrite"),
    ]);
    if (fsync === undefined) return [...ofMemory, "Redis does not allow CONFIG GET, so appendfsync cannot be read."];
    return [
      ...ofMemory,
      ...(fsync === "always" ? [] : [`Redis's appendfsync is ${fsync}.`]),
      ...(isSkipped === "yes" ? ["Redis's no-appendfsync-on-rewrite is yes."] : []),
    ];
  }

  /** `undefined` if this user may not ask. */
  async #setting(name: string): Promise<string | undefined> {
    try {
      return ((await this.#redis.config("GET", name)) as string[])[1];
    } catch (error) {
      if (isUnavailable(error)) throw error;
      return undefined;
    }
  }
}
