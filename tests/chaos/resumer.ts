import { setTimeout as delay } from "node:timers/promises";
import { BY_RIENDA, type Pause } from "@rienda/protocol";
import type { Caller } from "./caller.ts";
import { Dice } from "./dice.ts";
import type { Loss, OwnPause } from "./losses.ts";

/** Each pause stays on long enough for a claim to slip through it, if one can. */
const [SHORTEST_MS, LONGEST_MS] = [500, 2500];
const POLL_MS = 200;

/** An operator who ends the pauses that Rienda puts on when its store may have lost history. */
export class Resumer {
  /** Those that have been ended. */
  readonly pauses: OwnPause[] = [];
  readonly #api: Caller;
  readonly #dice: Dice;

  constructor(seed: number, api: Caller) {
    this.#api = api;
    this.#dice = new Dice(seed, "resumptions");
  }

  async endPauses(): Promise<void> {
    for (const { id, createdAt, lostHistory } of await this.#pausesOn()) {
      await delay(this.#dice.between(SHORTEST_MS, LONGEST_MS));
      const pause = { id, signs: lostHistory?.signs ?? [], from: Date.parse(createdAt), until: Date.now() };
      await this.#api.delete(`/v1/pauses/${id}`);
      this.pauses.push(pause);
    }
    await delay(POLL_MS);
  }

  /** Also resolves if Rienda has put on no pause after `patienceMs`, which is then for the judge to rule on. */
  async untilResumedAfter({ at }: Loss, patienceMs: number): Promise<void> {
    const giveUpAt = Date.now() + patienceMs;
    while (!this.pauses.some(({ from }) => from >= at)) {
      if (Date.now() > giveUpAt && (await this.#pausesOn()).length === 0) return;
      await delay(POLL_MS);
    }
  }

  async #pausesOn(): Promise<Pause[]> {
    return (await Array.fromAsync(this.#api.all<Pause>("/v1/pauses"))).filter(({ by }) => by === BY_RIENDA);
  }
}
