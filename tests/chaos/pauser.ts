import { setTimeout as delay } from "node:timers/promises";
import { BY_RIENDA, type Pause } from "@rienda/protocol";
import type { EffectView } from "@rienda/protocol/api";
import type { Caller } from "./caller.ts";
import { Dice } from "./dice.ts";
import { type Loss, lossDuring, type Span } from "./losses.ts";
import { type Args, nameOf } from "./orders.ts";
import { PAUSABLE } from "./project.ts";

/** A pause, from its 201 until its DELETE was first sent. */
export interface PauseRecord {
  id: string;
  tool: string | null;
  /** When its POST was first sent. */
  askedAt: number;
  from: number;
  until: number;
  /** The calls that the 201 listed as under way. */
  running: string[];
}

const [SHORTEST_MS, LONGEST_MS] = [300, 3000];
/** The rest after a pause doubles up to this many times its length, so a short run has several and a long one is not slowed. */
const LONGEST_REST = 32;
const POLL_MS = 500;

/** An operator who stops everything, or one tool, while a fault is being dealt. */
export class Pauser {
  readonly pauses: PauseRecord[] = [];
  readonly #api: Caller;
  readonly #dice: Dice;
  readonly #losses: readonly Loss[];
  readonly #endings = new Map<string, Span>();
  /** The reason of the pause that is meant to be on. */
  #meant: string | undefined;
  #restsUntil = 0;

  constructor(seed: number, api: Caller, losses: readonly Loss[]) {
    this.#api = api;
    this.#losses = losses;
    this.#dice = new Dice(seed, "pauses");
  }

  /** Holds one pause, unless it is too soon after the last. */
  async pauseIfDue(): Promise<void> {
    if (Date.now() < this.#restsUntil) return;
    this.#restsUntil = Number.POSITIVE_INFINITY;
    const [dice, number] = [this.#dice, this.pauses.length + 1];
    const tool = number % 2 === 1 ? null : (dice.shuffled(PAUSABLE)[0] as string);
    const forMs = dice.between(SHORTEST_MS, LONGEST_MS);
    await delay(dice.between(0, SHORTEST_MS));

    const reason = `Pause ${number}`;
    this.#meant = reason;
    const askedAt = Date.now();
    const { status, body } = await this.#api.post<Pause & { running: EffectView[] }>("/v1/pauses", { reason, tool });
    const from = Date.now();
    if (status !== 201) throw new Error(`${reason} was refused: ${JSON.stringify(body)}`);
    await delay(forMs);
    const running = body.running.map((effect) => nameOf(effect.tool, effect.args as Args));
    this.pauses.push({ id: body.id, tool, askedAt, from, until: Date.now(), running });
    this.#meant = undefined;
    await this.#end(body.id);
    this.#restsUntil = Date.now() + forMs * Math.min(2 ** number, LONGEST_REST);
  }

  /** A request that got no answer may have made a pause too, even long afterwards. */
  async endLeftovers(): Promise<void> {
    const askedAt = Date.now();
    for await (const { id, reason, by } of this.#api.all<Pause>("/v1/pauses")) {
      const ending = this.#endings.get(id);
      if (ending && ending.until < askedAt && !lossDuring(ending, this.#losses))
        throw new Error(`${id} was on again after it had been ended.`);
      if (by !== BY_RIENDA && reason !== this.#meant) await this.#end(id);
    }
    await delay(POLL_MS);
  }

  async #end(id: string): Promise<void> {
    const from = Date.now();
    const { status } = await this.#api.delete(`/v1/pauses/${id}`);
    if (status === 204) this.#endings.set(id, { from, until: Date.now() });
  }
}
