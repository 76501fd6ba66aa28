import { mintToken } from "@rienda/core";
import { QUEUE_PREFIX } from "./keys.ts";
import { type Scripted, writeAll } from "./scripts.ts";

/** Well below the silence after which a connection counts as broken. */
const LONGEST_WAIT_SECONDS = 3;
const STOP_KEPT_MS = 10_000;

/** One worker's wait for its queue's marker, which BullMQ sets with each job. It blocks a connection of its own. */
export class WakeUps {
  readonly redis: Scripted;
  readonly #shared: Scripted;
  readonly #marker: string;
  /** Wakes this worker and no other. */
  readonly #stop: string;
  #isWaiting = false;

  constructor(queue: string, own: Scripted, shared: Scripted) {
    this.redis = own;
    this.#shared = shared;
    this.#marker = `${QUEUE_PREFIX}:${queue}:marker`;
    this.#stop = `${QUEUE_PREFIX}:${queue}:stop:${mintToken()}`;
  }

  /** Resolves with whether it got the marker, which then wakes nobody else. */
  async next(seconds: number): Promise<boolean> {
    this.#isWaiting = true;
    try {
      const popped = await this.redis.bzpopmin(this.#stop, this.#marker, Math.min(seconds, LONGEST_WAIT_SECONDS));
      return popped?.[0] === this.#marker;
    } finally {
      this.#isWaiting = false;
    }
  }

  async passOn(): Promise<void> {
    await this.#shared.zadd(this.#marker, 0, "0");
  }

  /** Ends the wait early. To close its connection instead could lose an answer that brings jobs, which are then locked. */
  interrupt(): void {
    if (!this.#isWaiting) return;
    const writes = [
      ["ZADD", this.#stop, 0, "0"],
      ["PEXPIRE", this.#stop, STOP_KEPT_MS],
    ];
    // If this fails, the wait ends when its time is up.
    writeAll(this.#shared, writes).catch(() => {});
  }
}
