import type { LiveText } from "../store/live-text.ts";

const BEAT_MS = 40;
/** The whole text is sent again after this many beats, for followers who came late or missed a piece. */
const BEATS_PER_REPEAT = 25;

/** Sends one reply's text to the task's followers, gathered into a few pieces a second. */
export class Broadcast implements Disposable {
  readonly #timer: NodeJS.Timeout;
  #text = "";

  constructor(liveText: LiveText, taskId: string, seq: number) {
    let [beats, sent] = [0, 0];
    this.#timer = setInterval(() => {
      const offset = ++beats % BEATS_PER_REPEAT === 0 ? 0 : sent;
      // The first half of a surrogate pair is not sent until the second half has arrived.
      sent = this.#text.length - (/[\ud800-\udbff]/.test(this.#text.slice(-1)) ? 1 : 0);
      if (sent > offset) liveText.publish(taskId, { seq, offset, text: this.#text.slice(offset, sent).toWellFormed() });
    }, BEAT_MS);
  }

  readonly add = (text: string): void => {
    this.#text += text;
  };

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }
}
