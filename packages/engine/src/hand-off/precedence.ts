import { type Clock, sleep } from "../ports/clock.ts";
import type { Consumer } from "../ports/signals.ts";

const LOOK_AGAIN_MS = 100;

/** Hand-offs share a consumer's slots with the jobs from its queue. This gives the queued jobs priority. */
export class Precedence implements Disposable {
  readonly #consumer: Consumer;
  readonly #clock: Clock;
  readonly #isQueueEmpty: () => Promise<boolean>;
  /** Set when the slots fill up, since only then can jobs wait. Cleared once the queue is seen to be empty. */
  #mayHaveBacklog = false;
  #isClosed = false;

  constructor(consumer: Consumer, clock: Clock, isQueueEmpty: () => Promise<boolean>) {
    this.#consumer = consumer;
    this.#clock = clock;
    this.#isQueueEmpty = isQueueEmpty;
    void this.#awaitEmptyQueue();
  }

  /** A slot for a hand-off, if one is free and no other job may be waiting for it. */
  borrowSlot(): Disposable | undefined {
    this.noteIfFull();
    if (this.#mayHaveBacklog || this.#isClosed) return undefined;
    const slot = this.#consumer.lendSlot();
    this.noteIfFull();
    return slot;
  }

  /** Must be called whenever a job from the queue has taken a slot. */
  noteIfFull(): void {
    if (!this.#consumer.hasFreeSlot()) void this.#awaitEmptyQueue();
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
  }

  /** Refuses hand-offs until the queue has been seen empty, with a slot to spare. */
  async #awaitEmptyQueue(): Promise<void> {
    if (this.#mayHaveBacklog) return;
    this.#mayHaveBacklog = true;
    const { hasFreeSlot } = this.#consumer;
    const isClear = async (): Promise<boolean> =>
      hasFreeSlot() && (await this.#isQueueEmpty().catch(() => false)) && hasFreeSlot();
    while (!this.#isClosed && !(await isClear())) await sleep(this.#clock, LOOK_AGAIN_MS);
    this.#mayHaveBacklog = false;
  }
}
