// A job that was handed off is in no queue, so no queue would drop the sweeper's resend of it. Its process marks it in
// presence instead. The marks only save work: a job that is done twice commits once.
import { jobIdOf, type OwedJob } from "@rienda/core";
import type { PresencePort, SentJob } from "../ports/signals.ts";
import { type Snapshot, timeOf } from "../snapshot.ts";

/** A job is marked only once it has run this long, so most jobs need no mark. */
export const MARK_AFTER_MS = 250;
/** A mark outlives its process, to show that the job was begun. */
const MARK_KEPT_MS = 3_600_000;
/** A failover can bring back a removed mark. So a mark that is not renewed stops blocking its job after this. */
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

  /** Marks a job until the result is disposed of. A mark is the process's id and an expiry by the store's clock. */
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

  /** The jobs that are safe to resend: no live process has marked them, and they are not too new to have a mark. */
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
