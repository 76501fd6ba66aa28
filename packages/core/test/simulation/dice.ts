import { hash } from "node:crypto";

/** Every choice inside one run, drawn from the scenario's seed. */
export class Dice {
  #state: number;

  constructor(seed: number) {
    this.#state = hash("sha256", String(seed), "buffer").readUInt32BE();
  }

  /** From 0 to `limit - 1`. It uses the high bits, the only good ones of a linear congruential generator. */
  below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }

  oneIn(odds: number): boolean {
    return this.below(odds) === 0;
  }

  pick<Item>(items: readonly Item[]): Item | undefined {
    return items[this.below(items.length)];
  }
}
