import { setTimeout as delay } from "node:timers/promises";
import { type Job, mintToken } from "@rienda/core";
import { LATER, laterMs } from "@rienda/engine/ports";
import { Worker, type WorkerOptions } from "bullmq";
import { batched } from "./batched.ts";
import type { LockedJob } from "./queue-scripts.ts";
import type { Scripted } from "./scripts.ts";

const FEWEST_AT_ONCE = 4;
const MOST_AT_ONCE = 64;
const RETRY_MS = 250;

/** It must not throw. */
type Handle = (job: Job, hasStalled: boolean) => Promise<unknown>;

/** What a round left in the queue. `nextDelayedAt` is 0 if no job is delayed. */
interface Backlog {
  waiting: number;
  nextDelayedAt: number;
}

const UNKNOWN: Backlog = { waiting: 1, nextDelayedAt: 0 };

/**
 * BullMQ's worker, with its locks and its check for lost jobs, and another loop. BullMQ's own asks for one job at a time
 * until it gets none, and each request waits for the disk. This one takes the waiting jobs in one request. It removes
 * finished jobs together too, since Rienda keeps no result of a job.
 */
export class EagerWorker extends Worker<Job> {
  readonly #redis: Scripted;
  readonly #handle: Handle;
  readonly #lockMs: number;
  /** By jobs, by a request that may bring some, and by work that is in no queue. */
  #slotsTaken = 0;
  #slotFreed = Promise.withResolvers<void>();
  #lastRemoval: Promise<unknown> | undefined;

  constructor(queue: string, handle: Handle, options: WorkerOptions & { connection: Scripted; lockDuration: number }) {
    super(queue, null, { ...options, autorun: false });
    this.#redis = options.connection;
    this.#handle = handle;
    this.#lockMs = options.lockDuration;
  }

  override async run(): Promise<void> {
    await this.startStalledCheckTimer();
    if (this.closing) return;
    this.lockManager.start();
    // `close` waits for this.
    this.mainLoopRunning = this.#listen();
    await this.mainLoopRunning;
  }

  get room(): number {
    return this.closing ? 0 : this.concurrency - this.#slotsTaken;
  }

  takeSlot(): Disposable {
    this.#slotsTaken++;
    return {
      [Symbol.dispose]: () => {
        this.#slotsTaken--;
        this.#slotFreed.resolve();
        this.#slotFreed = Promise.withResolvers();
      },
    };
  }

  async #listen(): Promise<void> {
    for (let backlog = UNKNOWN; !this.closing || this.#slotsTaken > 0; ) {
      if (this.room <= 0) await this.#slotFreed.promise;
      else backlog = (await this.#round(backlog).catch(this.#setBack)) ?? UNKNOWN;
    }
    await this.#lastRemoval;
  }

  async #round(known: Backlog): Promise<Backlog> {
    if (known.waiting === 0) await this.#untilWoken(known.nextDelayedAt);
    if (this.room <= 0) {
      // Its last slot went while it waited, so the wake-up is passed on to another worker.
      await this.#redis.zadd(this.toKey("marker"), 0, "0");
      return UNKNOWN;
    }
    // Taking only a few times what it has leaves other replicas their share of a burst.
    const most = Math.min(Math.max(FEWEST_AT_ONCE, 3 * this.#slotsTaken), MOST_AT_ONCE, this.room);
    const [token, now] = [mintToken(), Date.now()];
    const [marker, prefix] = [this.toKey("marker"), this.toKey("")];
    let taken: Awaited<ReturnType<Scripted["riendaTakeJobs"]>>;
    // No slot that a job may be on its way to can be lent meanwhile.
    this.#slotsTaken += most;
    try {
      taken = await this.#redis.riendaTakeJobs(marker, prefix, now, token, this.#lockMs, most);
    } finally {
      this.#slotsTaken -= most;
    }
    const [jobs, waiting, nextDelayedAt] = taken;
    for (const job of jobs) this.#work(job, token, now).catch(this.#setBack);
    return { waiting, nextDelayedAt };
  }

  async #untilWoken(nextDelayedAt: number): Promise<void> {
    const seconds = this.getBlockTimeout(nextDelayedAt);
    try {
      if (seconds > 0) await this.backend.waitForJob(seconds);
    } catch (error) {
      if (!this.closing) await this.backend.reconnectBlocking();
      throw error;
    }
  }

  async #work([id, data, stalls]: LockedJob, token: string, takenAt: number): Promise<void> {
    using _slot = this.takeSlot();
    const job = JSON.parse(data) as Job;
    this.lockManager.trackJob(id, token, takenAt);
    const outcome = await this.#handle(job, stalls > 0);
    this.lockManager.untrackJob(id, token);
    if (outcome === LATER) await this.#putOff(id, token).catch(this.#setBack);
    else this.#lastRemoval = this.#remove([id, token]);
  }

  #putOff(id: string, token: string): Promise<unknown> {
    return this.backend.moveToDelayed(id, Date.now(), laterMs(), token, { skipAttempt: true });
  }

  /** If this fails, the job's lock runs out and it is redelivered, to find that it is no longer owed. */
  readonly #remove = batched(async (jobs: readonly [id: string, token: string][]) => {
    await this.#redis.riendaRemoveJobs(this.toKey("active"), this.toKey(""), jobs.flat()).catch(this.#setBack);
    return jobs.map(() => undefined);
  });

  readonly #setBack = async (error: Error): Promise<undefined> => {
    if (this.closing) return;
    this.emit("error", error);
    await delay(RETRY_MS);
  };
}
