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

// The first process to see a promotion dates it. Any later one finds it already noted.
const NOTE_FAILOVER = `
if ARGV[1] ~= '' and redis.call('HGET', KEYS[1], 'replaced') ~= ARGV[1] then
  local time = redis.call('TIME')
  redis.call('HSET', KEYS[1], 'replaced', ARGV[1], 'at', time[1] .. string.format('%03d', math.floor(time[2] / 1000)))
end
return redis.call('HGET', KEYS[1], 'at')`;

/** What Rienda needs to know about the Redis server itself. */
export class Server {
  readonly #redis: Redis;
  #fullness: { checkedAt: number; answer: Promise<typeof FULL | undefined> } | undefined;
  #failedOverAt: Promise<number> | undefined;

  constructor(redis: Redis) {
    this.#redis = redis;
    // Another server can only be reached by another connection.
    redis.on("close", () => {
      this.#failedOverAt = undefined;
    });
    // Redis forgets a promotion when it restarts, so one is noted even if there is no task to read.
    redis.on("ready", () => this.failedOverAt().catch(() => {}));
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

  failedOverAt(): Promise<number> {
    this.#failedOverAt ??= this.#noteFailover().catch((error: unknown) => {
      this.#failedOverAt = undefined;
      throw error;
    });
    return this.#failedOverAt;
  }

  /** A replica that was promoted keeps its old primary's replication id as its second. One that never was has zeros. */
  async #noteFailover(): Promise<number> {
    const fields = await this.#info("replication");
    const isReplica = fields?.get("role") === "slave";
    // It can be promoted with this connection still open, so it is asked again every time.
    if (isReplica) this.#failedOverAt = undefined;
    const replaced = isReplica ? "" : (fields?.get("master_replid2")?.replace(/^0+$/, "") ?? "");
    return Number(await this.#redis.eval(NOTE_FAILOVER, 1, keys.failover, replaced));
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

  /** The ways in which this server's settings break Rienda's promises. */
  async unsafeSettings(): Promise<string[]> {
    const fields = await this.#info("default");
    if (!fields) {
      return [
        "INFO is not allowed, so Rienda cannot check appendonly, appendfsync or maxmemory-policy, refuse new tasks before memory runs out, or notice a failover. Give its user +info and +config|get, or check these yourself.",
      ];
    }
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
