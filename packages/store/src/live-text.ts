import type { Redis } from "ioredis";
import type { Hints, Subscription } from "./hints.ts";
import { channels } from "./keys.ts";

export interface Piece {
  /** That of the turn whose reply this is. */
  seq: number;
  offset: number;
  text: string;
}

/** Carries a reply to its followers while it is being written. Nothing is stored, and pieces may be lost. */
export class LiveText {
  readonly #redis: Redis;
  readonly #hints: Hints;

  constructor(redis: Redis, hints: Hints) {
    this.#redis = redis;
    this.#hints = hints;
  }

  /** A server that refuses the question counts as having no followers. */
  async isFollowed(taskId: string): Promise<boolean> {
    const [, followers] = await this.#redis.pubsub("NUMSUB", channels.text(taskId)).catch(() => []);
    return Number(followers) > 0;
  }

  publish(taskId: string, piece: Piece): void {
    // During an outage pieces would only pile up.
    if (this.#redis.status === "ready")
      this.#redis.publish(channels.text(taskId), JSON.stringify(piece)).catch(() => {});
  }

  follow(taskId: string, listener: (piece: Piece) => void): Subscription {
    return this.#hints.subscribe(channels.text(taskId), (message) => message && listener(JSON.parse(message) as Piece));
  }
}
