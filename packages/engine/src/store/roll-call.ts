import { LRUCache } from "lru-cache";
import type { Clock } from "../ports/clock.ts";
import type { PresencePort } from "../ports/signals.ts";

const GROUP = "claimants";

/** Tracks which tool workers are alive. A false "lost" only opens a doubt early, which the late result settles. */
export class RollCall {
  readonly #presence: PresencePort;
  readonly #clock: Clock;
  readonly #leaseMs: number;
  readonly #missedAt = new LRUCache<string, number>({ max: 1000 });

  constructor(presence: PresencePort, clock: Clock, leaseMs: number) {
    this.#presence = presence;
    this.#clock = clock;
    this.#leaseMs = leaseMs;
  }

  answer(worker: string): Promise<void> {
    return this.#presence.join(GROUP, worker, this.#leaseMs);
  }

  /** The workers that have been absent for half a lease. One miss is not enough, as after an outage of the store. */
  async lost(workers: string[]): Promise<string[]> {
    if (workers.length === 0) return [];
    const present = await this.#presence.members(GROUP);
    const now = this.#clock.elapsed();
    return workers.filter((worker) => {
      if (present.includes(worker)) this.#missedAt.delete(worker);
      else if (!this.#missedAt.has(worker)) this.#missedAt.set(worker, now);
      return now - (this.#missedAt.get(worker) ?? now) >= this.#leaseMs / 2;
    });
  }
}
