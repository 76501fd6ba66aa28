import { setTimeout as delay } from "node:timers/promises";
import { type Job, mintToken } from "@rienda/core";
import { LATER, LATER_MS } from "@rienda/engine/ports";
import { type Job as Queued, Worker, type WorkerOptions } from "bullmq";
import type { Scripted } from "./scripts.ts";
import { together } from "./together.ts";

const MOST_AT_ONCE = 64;
const RETRY_MS = 250;

/** It must not throw. */
type Handle = (job: Queued<Job>) => Promise<unknown>;

/** What a round of fetches left in the queue. `nextDelayedAt` is 0 if no job is delayed. */
interface Backlog {
  waiting: number;
  nextDelayedAt: number;
}

const UNKNOWN: Backlog = { waiting: 1, nextDelayedAt: 0 };

/**
 * BullMQ's worker, with its locks and its check for lost jobs, and another loop. BullMQ's own asks for one job at a time
 * until it gets none, and each request waits for the disk. This one learns with each round how many jobs are left, and asks
 * for those together. It removes finished jobs together too, since Rienda keeps no result of a job.
 */
export class EagerWorker extends Worker<Job> {
  readonly #redis: Scripted;
  readonly #handle: Handle;
  /** By jobs, by fetches that may bring one, and by work that is in no queue. */
  #slotsTaken = 0;
  #slotFreed = Promise.withResolvers<void>();
  #lastRemoval: Promise<unknown> | undefined;

  constructor(queue: string, handle: Handle, options: WorkerOptions & { connection: Scripted }) {
    super(queue, null, { ...options, autorun: false });
    this.#redis = options.connection;
    this.#handle = handle;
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
    // Taking at most twice what it has leaves other replicas their share of a burst.
    const wanted = Math.max(1, Math.min(known.waiting, 2 * this.#slotsTaken, this.room, MOST_AT_ONCE));
    const fetches = Array.from({ length: wanted }, () => this.#fetch());
    // BullMQ sends a fetch a few microtasks after it is asked to, and the count must come behind the last.
    await new Promise((resolve) => process.nextTick(resolve));
    const [waiting, nextDelayedAt] = await this.#redis.riendaBacklog(this.toKey("marker"), this.toKey(""));
    // A queue that someone has paused keeps its jobs, and must not be asked for them without end.
    return { waiting: (await Promise.all(fetches)).includes(true) ? waiting : 0, nextDelayedAt };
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

  /** Says whether it brought a job, which has then been started. */
  async #fetch(): Promise<boolean> {
    const [slot, token] = [this.takeSlot(), mintToken()];
    const job = await this.moveToActive(token).catch(this.#setBack);
    if (job) void this.#work(job, token, slot);
    else slot[Symbol.dispose]();
    return job !== undefined;
  }

  async #work(job: Queued<Job>, token: string, slot: Disposable): Promise<void> {
    using _slot = slot;
    const { id = "", processedOn = 0 } = job;
    this.lockManager.trackJob(id, token, processedOn);
    const outcome = await this.#handle(job);
    this.lockManager.untrackJob(id, token);
    if (outcome !== LATER) this.#lastRemoval = this.#remove([id, token]);
    else await job.moveToDelayed(Date.now() + LATER_MS * (1 + Math.random()), token).catch(this.#setBack);
  }

  /** If this fails, the job's lock runs out and it is redelivered, to find that it is no longer owed. */
  readonly #remove = together(async (jobs: readonly [id: string, token: string][]) => {
    await this.#redis.riendaRemoveJobs(this.toKey("active"), this.toKey(""), jobs.flat()).catch(this.#setBack);
    return jobs.map(() => undefined);
  });

  readonly #setBack = async (error: Error): Promise<undefined> => {
    if (this.closing) return;
    this.emit("error", error);
    await delay(RETRY_MS);
  };
}
