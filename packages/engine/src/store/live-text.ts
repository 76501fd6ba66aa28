import { channels, type HintPort, type Subscription } from "../ports/signals.ts";

export interface Piece {
  /** The `seq` of the turn that this reply belongs to. */
  seq: number;
  offset: number;
  text: string;
}

/** Carries a reply to its followers while it is being written. Nothing is stored, and pieces may be lost. */
export class LiveText {
  readonly #hints: HintPort;

  constructor(hints: HintPort) {
    this.#hints = hints;
  }

  isFollowed(taskId: string): Promise<boolean> {
    return this.#hints.hasListeners(channels.text(taskId));
  }

  publish(taskId: string, piece: Piece): void {
    this.#hints.publish(channels.text(taskId), JSON.stringify(piece));
  }

  follow(taskId: string, listener: (piece: Piece) => void): Subscription {
    return this.#hints.subscribe(channels.text(taskId), (message) => message && listener(JSON.parse(message) as Piece));
  }
}
