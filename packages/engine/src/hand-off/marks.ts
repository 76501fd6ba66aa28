// A job that was handed off is in no queue, so nothing there would stop the sweeper from sending it a second time.
// Its process marks it instead. Like a queue, the marks only save work: a job that is done twice commits once.
import { jobIdOf, type OwedJob } from "@rienda/core";
import type { PresencePort, SentJob } from "../ports/signals.ts";
import { type Snapshot, timeOf } from "../snapshot.ts";

/** Most jobs end sooner, and cost no mark. */
export const MARK_AFTER_MS = 250;
/** A mark outlives its process, to show that the job was begun. */
const MARK_KEPT_MS = 3_600_000;
/** A failover can bring back a mark that was removed. So that it holds up no job for long, a mark must be renewed. */
const BELIEVED_FOR_LEASES = 4;
const PROCESSES = "hand-offs";

export class Marks {
  readonly #presence: PresencePort;

  constructor(presence: PresencePort) {
    this.#presence = presence;
  }

  sayAlive(processId: string, forMs: number): Promise<void> {
    return this.#presence.join(PROCESSES, processId, forMs);
  }

  /** A mark is its process, and the store's time until which it is to be believed. */
  mark(job: OwedJob, processId: string, committed: Snapshot, leaseMs: number): Disposable {
    const [group, believedMs] = [`${PROCESSES}:${jobIdOf(job)}`, BELIEVED_FOR_LEASES * leaseMs];
    let current: Disposable | undefined;
    const renew = (): void => {
      const mark = `${processId} ${timeOf(committed) + believedMs}`;
      this.#presence.join(group, mark, MARK_KEPT_MS).catch(() => {});
      current?.[Symbol.dispose]();
      const renewal = committed.clock.after(believedMs / 2, renew);
      current = {
        [Symbol.dispose]: () => {
          renewal[Symbol.dispose]();
          this.#presence.leave(group, mark).catch(() => {});
        },
      };
    };
    renew();
    return { [Symbol.dispose]: () => current?.[Symbol.dispose]() };
  }

  /** Those of these jobs that no live process has in hand, or may have without having marked it yet. */
  async unmarked(jobs: OwedJob[], now: number): Promise<SentJob[]> {
    const [alive, ...marks] = await Promise.all([
      this.#presence.members(PROCESSES),
      ...jobs.map((job) => this.#presence.members(`${PROCESSES}:${jobIdOf(job)}`)),
    ]);
    function isBelieved(mark: string): boolean {
      const [processId = "", until] = mark.split(" ");
      return alive.includes(processId) && now < Number(until);
    }
    return jobs.flatMap((job, index) => {
      const own = marks[index] ?? [];
      const isYoung = alive.length > 0 && now >= job.notBefore && now - job.notBefore < 2 * MARK_AFTER_MS;
      if (isYoung || own.some(isBelieved)) return [];
      return own.length > 0 ? { ...job, wasLost: true } : job;
    });
  }
}
