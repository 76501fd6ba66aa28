import { QUEUE_PREFIX } from "./keys.ts";
import type { Scripted } from "./scripts.ts";

/** Long enough for a free worker to have taken the job, and for many jobs to share one request. */
const GATHER_MS = 25;
const MOST_AT_ONCE = 1000;

/**
 * Serves the owners of a queue's waiting jobs round-robin. Every job is added with one priority, so that BullMQ keeps it
 * in a sorted set, and one that is still there a moment later is given its rank as its score. Workers do nothing for it.
 */
export class FairOrder {
  readonly #redis: Scripted;
  readonly #gathered = new Map<string, [jobId: string, owner: string][]>();

  constructor(redis: Scripted) {
    this.#redis = redis;
  }

  /** If this is lost, the job waits behind those that have a rank, until the sweeper sends it again. */
  rank(queue: string, jobId: string, owner: string): void {
    if (this.#gathered.size === 0) setTimeout(() => this.flush(), GATHER_MS).unref();
    const jobs = this.#gathered.get(queue) ?? [];
    this.#gathered.set(queue, jobs);
    jobs.push([jobId, owner]);
    if (jobs.length >= MOST_AT_ONCE) this.flush();
  }

  /** A request that is sent after this finds every job of this process ranked. */
  flush(): void {
    for (const [queue, jobs] of this.#gathered) {
      const prefix = `${QUEUE_PREFIX}:${queue}`;
      this.#redis.riendaRankJobs(`${prefix}:prioritized`, `${prefix}:turns`, jobs.flat()).catch(() => {});
    }
    this.#gathered.clear();
  }
}
