import type { OwedJob } from "@rienda/core";
import { type Consumer, LATER, type QueueDepth, type TakenJob } from "@rienda/engine/ports";
import type { Dice } from "./dice.ts";
import type { Process } from "./process.ts";
import { LEASE_MS } from "./scenario.ts";
import type { Scheduler } from "./scheduler.ts";

interface Entry {
  job: OwedJob;
  redelivered: boolean;
  taker?: Process;
}

interface Taker {
  queue: string;
  process: Process;
  freeSlots: number;
  handle(job: TakenJob): Promise<unknown>;
}

function takeSlot(taker: Taker): Disposable {
  taker.freeSlots--;
  return { [Symbol.dispose]: () => void taker.freeSlots++ };
}

/** Queues that hand jobs over in any order, and can lose, double and redeliver them. */
export class Queues {
  readonly entries = new Set<Entry>();
  readonly #takers: Taker[] = [];
  readonly #scheduler: Scheduler;
  readonly #dice: Dice;

  constructor(scheduler: Scheduler, dice: Dice) {
    this.#scheduler = scheduler;
    this.#dice = dice;
  }

  consume(taker: Taker): Consumer {
    this.#takers.push(taker);
    return {
      ready: Promise.resolve(),
      hasFreeSlot: () => taker.freeSlots > 0,
      lendSlot: () => takeSlot(taker),
      // A simulated process only ever ends by crashing.
      [Symbol.asyncDispose]: async () => {},
    };
  }

  depth(queue: string): QueueDepth {
    const all = [...this.entries].filter(({ job }) => job.queue === queue);
    const active = all.filter(({ taker }) => taker).length;
    const delayed = all.filter(({ job, taker }) => !taker && job.notBefore > this.#scheduler.now).length;
    return { waiting: all.length - active - delayed, active, delayed, lagSeconds: 0 };
  }

  send(jobs: OwedJob[], now: number): void {
    for (const job of jobs) {
      const isSame = ({ job: { queue, subject, seq } }: Entry): boolean =>
        queue === job.queue && subject === job.subject && seq === job.seq;
      if (!this.entries.values().some(isSame)) this.add(job, job.notBefore - now);
    }
  }

  add(job: OwedJob, afterMs = 0, redelivered = false): void {
    const entry = { job, redelivered };
    this.entries.add(entry);
    this.#scheduler.after(Math.max(0, afterMs) + this.#dice.below(20), () => this.#deliver(entry));
  }

  /** A silent process's jobs go to another once their lease has run out. */
  expireLeases(process: Process): void {
    for (const entry of [...this.entries].filter(({ taker }) => taker === process)) {
      this.entries.delete(entry);
      this.add(entry.job, LEASE_MS, true);
    }
  }

  #deliver(entry: Entry): void {
    if (!this.entries.has(entry)) return;
    const { queue: name, notBefore: _notBefore, ...job } = entry.job;
    const canTake = ({ queue, process, freeSlots }: Taker): boolean =>
      queue === name && process.isAwake && freeSlots > 0;
    const taker = this.#dice.pick(this.#takers.filter(canTake));
    if (!taker) return void this.#scheduler.after(200, () => this.#deliver(entry));
    entry.taker = taker.process;
    const slot = takeSlot(taker);
    void taker.handle({ ...job, redelivered: entry.redelivered || "wasLost" in job }).then((outcome) => {
      slot[Symbol.dispose]();
      if (this.entries.delete(entry) && outcome === LATER) this.add(entry.job, 200);
    });
  }
}
