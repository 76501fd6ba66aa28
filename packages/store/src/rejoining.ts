import { mintToken, type TaskState } from "@rienda/core";
import type { Redis } from "ioredis";
import { keys } from "./keys.ts";
import type { Scripts } from "./scripts.ts";

/** The request that it is about looks for the mark every few seconds. */
const GIVEN_UP_KEPT_MS = 3_600_000;

/** What the gateway needs in order to tell a repeated call from a new one, on any replica. */
export class Rejoining {
  readonly #redis: Redis;
  readonly #scripts: Scripts;

  constructor(redis: Redis, scripts: Scripts) {
    this.#redis = redis;
    this.#scripts = scripts;
  }

  /** Frees the task's idempotency key, so that the same call is a new task from now on. */
  async release({ id, seq, idempotency }: TaskState): Promise<void> {
    if (!idempotency) return;
    const writes = [["DEL_IF", keys.idempotency(idempotency.key), id]];
    await this.#scripts.commit({ taskId: id, id: mintToken(), expectedSeq: seq, guards: new Map(), writes });
  }

  async giveUp(request: string): Promise<void> {
    await this.#redis.set(keys.givenUp(request), "1", "PX", GIVEN_UP_KEPT_MS);
  }

  async wasGivenUp(request: string): Promise<boolean> {
    return (await this.#redis.exists(keys.givenUp(request))) === 1;
  }
}
