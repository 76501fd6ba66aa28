import { setTimeout as delay } from "node:timers/promises";
import type { Job } from "@rienda/core";
import { jobIdOf } from "@rienda/core";
import type { Consumer, Log, QueueDepth, QueuePort, SentJob, TakenJob } from "@rienda/engine/ports";
import { messageOf } from "@rienda/protocol";
import { Queue } from "bullmq";
import { QUEUE_PREFIX } from "./keys.ts";
import type { Scripted } from "./scripts.ts";
import { Turns } from "./turns.ts";
import { EagerWorker } from "./worker.ts";

/** Queues only wake workers. Losing one loses nothing, because the sweeper sends again whatever is owed. */
export class Queues implements QueuePort {
  readonly #redis: Scripted;
  readonly #turns: Turns;
  readonly #leaseMs: number;
  readonly #log: Log;
  readonly #queues = new Map<string, Queue<Job>>();
  /** Each consumer waits for jobs on a connection of its own. */
  readonly #waitingOn = new Set<{ status: string }>();

  constructor(redis: Scripted, leaseMs: number, log: Log) {
    this.#turns = new Turns(redis);
    this.#redis = redis;
    this.#leaseMs = leaseMs;
    this.#log = log;
  }

  get isListening(): boolean {
    return this.#waitingOn.values().every(({ status }) => status === "ready");
  }

  async send(jobs: SentJob[], now: number): Promise<void> {
    await Promise.all(
      jobs.map(async ({ queue, owner, notBefore, ...job }) => {
        const jobId = jobIdOf(job);
        const delay = Math.max(0, notBefore - now);
        await this.#queue(queue).add(job.kind, job, {
          jobId,
          delay,
          priority: 1,
          removeOnComplete: true,
          removeOnFail: true,
        });
        this.#turns.give(queue, jobId, owner);
      }),
    );
  }

  async depth(queue: string): Promise<QueueDepth> {
    this.#turns.flush();
    // BullMQ keeps a job that came back from a lost worker apart from those with a priority.
    const counts = await this.#queue(queue).getJobCounts("waiting", "prioritized", "active", "delayed");
    const { active = 0, delayed = 0 } = counts;
    const waiting = (counts.waiting ?? 0) + (counts.prioritized ?? 0);
    const [next] = waiting > 0 ? await this.#queue(queue).getJobs(["waiting", "prioritized"], 0, 0, true) : [];
    const lagMs = next ? Date.now() - next.timestamp - (next.opts.delay ?? 0) : 0;
    return { waiting, active, delayed, lagSeconds: Math.max(0, lagMs) / 1000 };
  }

  consume(queue: string, concurrency: number, handle: (job: TakenJob) => Promise<unknown>): Consumer {
    let inFlight = 0;
    const worker = new EagerWorker(
      queue,
      async (job, hasStalled) => {
        inFlight++;
        const outcome = await handle({ ...job, redelivered: hasStalled || "wasLost" in job }).catch(
          (error: unknown) => {
            const stack = error instanceof Error ? error.stack : undefined;
            this.#log.error(
              { ...job, reason: messageOf(error), stack },
              "A job failed; the sweeper will send it again.",
            );
          },
        );
        inFlight--;
        return outcome;
      },
      {
        ...this.#shared(),
        concurrency,
        lockDuration: this.#leaseMs,
        // With several replicas a check can be skipped once, so a dead worker's job moves within 1.4 leases.
        stalledInterval: Math.ceil(this.#leaseMs / 5),
        // The task's own state counts redeliveries and ends a crash loop.
        maxStalledCount: Number.MAX_SAFE_INTEGER,
      },
    );
    worker.on("error", (error) => {
      // The store's own connection reports an outage, once.
      if (this.#redis.status === "ready" && error.message)
        this.#log.warn({ queue, reason: error.message }, "Queue error.");
    });
    void worker.run();
    let connection: { status: string } | undefined;
    const ready = worker.waitUntilReady().then(async () => {
      connection = await worker.getBackend().blockingClient;
      if (connection) this.#waitingOn.add(connection);
    });
    const close = async (): Promise<void> => {
      if (connection) this.#waitingOn.delete(connection);
      const closed = worker.close().then(() => true);
      // Closing never ends while Redis is away, and is then worth waiting for only if a job holds a result.
      while (!(await Promise.race([closed, delay(50, false)]))) {
        if (inFlight === 0 && this.#redis.status !== "ready") return;
      }
    };
    return {
      ready,
      hasFreeSlot: () => worker.room > 0,
      lendSlot: () => worker.takeSlot(),
      [Symbol.asyncDispose]: close,
    };
  }

  #queue(name: string): Queue<Job> {
    let queue = this.#queues.get(name);
    if (!queue) {
      queue = new Queue<Job>(name, {
        ...this.#shared(),
        skipWaitingForReady: true,
        streams: { events: { maxLen: 100 } },
      });
      // A failed `add` rejects; this only repeats the connection's errors.
      queue.on("error", () => {});
      this.#queues.set(name, queue);
    }
    return queue;
  }

  #shared(): { connection: Scripted; prefix: string; skipVersionCheck: boolean } {
    return { connection: this.#redis, prefix: QUEUE_PREFIX, skipVersionCheck: true };
  }
}
