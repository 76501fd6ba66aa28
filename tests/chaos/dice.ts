import { createHash } from "node:crypto";

/** Random choices that follow from a seed and a name, so that one stream's use never shifts another's. */
export class Dice {
  readonly #stream: string;
  #rolls = 0;

  constructor(seed: number, name: string) {
    this.#stream = `${seed}/${name}`;
  }

  /** Both ends are included. */
  between(low: number, high: number): number {
    const roll = createHash("sha256")
      .update(`${this.#stream}/${this.#rolls++}`)
      .digest()
      .readUInt32BE();
    return low + (roll % (high - low + 1));
  }

  weighted<Choice extends string>(weights: Record<Choice, number>): Choice {
    const tickets = Object.entries<number>(weights).flatMap(([choice, weight]) => Array<string>(weight).fill(choice));
    return tickets[this.between(0, tickets.length - 1)] as Choice;
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }
}
