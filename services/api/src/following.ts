import { type Excerpt, isFinal, type TaskState } from "@rienda/core";
import type { Piece } from "@rienda/engine";
import { channels } from "@rienda/engine/ports";
import { RiendaError, type TaskEvent, type TextDelta } from "@rienda/protocol";
import { confirmAccess, isAccessRefused } from "./access/authentication.ts";
import { excerptFor } from "./access/reach.ts";
import type { Handling } from "./http/route.ts";
import { watch } from "./watching.ts";

const EVENTS_PER_READ = 100;
const RETRY_MS = 250;

/** With no events, it is a sign of life. `state` may be ahead of the events. */
export type News = { events: TaskEvent[]; state: TaskState } | { delta: TextDelta };

export interface FollowOptions {
  afterSeq?: number;
  withText?: boolean;
  /** There is news at least this often. */
  everyMs?: number;
}

/** The reply being written, pieced together, and how much of it the follower has been given. */
class Reply {
  #seq = 0;
  #text = "";
  #given = 0;

  add({ seq, offset, text }: Piece): void {
    if (seq < this.#seq) return;
    if (seq > this.#seq) [this.#seq, this.#text, this.#given] = [seq, "", 0];
    // After a gap, nothing can be added until the text comes again from its start.
    if (offset <= this.#text.length) this.#text += text.slice(this.#text.length - offset);
  }

  /** Text counts only for the turn that the task is really in. */
  take({ turn, usage }: TaskState): TextDelta | undefined {
    const offset = this.#given;
    if (turn?.seq !== this.#seq || offset === this.#text.length) return undefined;
    this.#given = this.#text.length;
    return { type: "text.delta", data: { step: usage.steps + 1, offset, text: this.#text.slice(offset) } };
  }
}

/**
 * What happens in a task, in order, until it ends, the client leaves, its access ends or the API stops.
 * It outlasts an outage of the store, and carries on from where it was.
 */
export async function* follow(
  { api, caller, http }: Pick<Handling<unknown, unknown>, "api" | "caller" | "http">,
  taskId: string,
  { afterSeq = 0, withText = false, everyMs = 10_000 }: FollowOptions,
): AsyncGenerator<News> {
  const reply = new Reply();
  let state: TaskState | undefined;
  let known: { excerpt: Excerpt | undefined; approvals: number } | undefined;
  let [seq, readAgainAt] = [afterSeq, 0];
  const readAgain = (): void => {
    readAgainAt = 0;
  };
  using watcher = await watch(api, channels.task(taskId), http.req.raw.signal, readAgain);
  const onPiece = (piece: Piece): void => {
    reply.add(piece);
    watcher.wake();
  };
  using _text = withText ? api.store.liveText.follow(taskId, onPiece) : undefined;
  const onSignOut = (): void => {
    readAgain();
    watcher.wake();
  };
  using _session = caller.sessionId ? api.store.sessions.watch(caller.sessionId, onSignOut) : undefined;

  while (!watcher.hasEnded) {
    try {
      // An excerpt has no live text, which comes before anyone knows whom the calls of its step will ask.
      const delta = state && !known?.excerpt && performance.now() < readAgainAt ? reply.take(state) : undefined;
      // A piece of text alone is no reason to ask the store.
      if (delta) {
        yield { delta };
      } else {
        readAgainAt = performance.now() + everyMs;
        await confirmAccess({ api, caller, http });
        state = await api.store.records.get("tasks", taskId);
        if (!state) return;
        const count = Math.min(state.seq - seq, EVENTS_PER_READ);
        const { events } = count > 0 ? await api.store.tasks.journal(taskId, seq, count) : { events: [] };
        const { approvals } = state.usage;
        if (known?.approvals !== approvals) known = { excerpt: await excerptFor(api, caller, state), approvals };
        const excerpt = known.excerpt?.update(state);
        const settled = events.slice(0, excerpt?.countSettled(events));
        seq += settled.length;
        yield { events: excerpt?.ofEvents(settled) ?? settled, state };
        if (seq < state.seq && settled.length > 0) {
          state = undefined;
          continue;
        }
        if (isFinal(state)) return;
        const first = !excerpt && reply.take(state);
        if (first) yield { delta: first };
      }
      await watcher.next(everyMs);
    } catch (error) {
      if (isAccessRefused(error)) return;
      const code = error instanceof RiendaError ? error.code : undefined;
      if (code !== "store_unavailable" && !api.store.adapter.isUnavailable(error)) throw error;
      state = undefined;
      await watcher.next(RETRY_MS);
    }
  }
}
