import { mintToken, type TaskState } from "@rienda/core";
import type { Redis } from "ioredis";
import { keys } from "./keys.ts";
import { type Scripts, writeAll } from "./scripts.ts";

/** These only outlive their use after a crash or a give-up. Once one has expired, a result is handed over once more. */
const KEPT_MS = 30 * 86_400_000;

/** What the gateway needs in order to tell a repeated call from a new one, on any replica. */
export class Rejoining {
  readonly #redis: Redis;
  readonly #scripts: Scripts;

  constructor(redis: Redis, scripts: Scripts) {
    this.#redis = redis;
    this.#scripts = scripts;
  }

  startWaiting(request: string, taskId: string): Promise<void> {
    const key = keys.awaited(request);
    return writeAll(this.#redis, [
      ["SADD", key, taskId],
      ["PEXPIRE", key, KEPT_MS],
    ]);
  }

  /** Says whether the request was still wanted, and when anyone last gave the task up. */
  async stopWaiting(request: string, taskId: string): Promise<{ wasWanted: boolean; givenUpAt: number | null }> {
    const [removed, at] = await Promise.all([
      this.#redis.srem(keys.awaited(request), taskId),
      this.#redis.get(keys.givenUp(taskId)),
    ]);
    return { wasWanted: removed === 1, givenUpAt: at === null ? null : Number(at) };
  }

  /** With no `taskId`, for whatever the request waits for. */
  async giveUp(request: string, taskId?: string): Promise<void> {
    const key = keys.awaited(request);
    const taskIds = (await this.#redis.smembers(key)).filter((id) => taskId === undefined || id === taskId);
    const writes = taskIds.flatMap((id) => [
      ["SREM", key, id],
      ["SET", keys.givenUp(id), Date.now(), "PX", KEPT_MS],
    ]);
    await writeAll(this.#redis, writes);
  }

  /** Frees the task's idempotency key, so that the same call is a new task from now on. */
  async release({ id, seq, idempotency }: TaskState): Promise<void> {
    if (!idempotency) return;
    const writes = [
      ["DEL_IF", keys.idempotency(idempotency.key), id],
      ["DEL", keys.givenUp(id)],
    ];
    await this.#scripts.commit({ taskId: id, id: mintToken(), expectedSeq: seq, guards: new Map(), writes });
  }
}
