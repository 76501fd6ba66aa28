import type { EventOf, EventType, TaskEvent } from "@rienda/protocol";
import type { OpenCallback } from "./call.ts";
import type { Effect } from "./effect.ts";

export type CallbackEvent = EventOf<Extract<EventType, `callback.${string}`>>;

export function isCallbackEvent(event: TaskEvent): event is CallbackEvent {
  return event.type.startsWith("callback.");
}

const FIRST_POLL_MS = 1000;

/** The wait doubles up to a minute, or a fiftieth of a long callback's time, so that polls never fill a journal. */
export function pollDelayMs(polls: number, { forMs }: OpenCallback): number {
  return Math.ceil(Math.min(FIRST_POLL_MS * 2 ** polls, Math.max(60_000, forMs / 50)));
}

export function heardBodyOf({ callbackId, body }: { callbackId: string; body: string }): string {
  return `${callbackId} ${body}`;
}

/** A call's effect after the event, or `undefined` if the event leaves the effect unchanged. */
export function evolveCallback(effect: Effect, event: CallbackEvent): Effect | undefined {
  const at = Date.parse(event.at);
  const { callback, awaiting } = effect;
  if (event.type === "callback.received") {
    const heardBodies = [...(effect.heardBodies ?? []), heardBodyOf(event.data)];
    return { ...heard(effect, event.data.callbackId), heardBodies };
  }
  if (event.type === "callback.polled" && awaiting) {
    const check = { seq: event.seq, notBefore: at + event.data.nextInMs };
    return { ...effect, awaiting: { ...awaiting, polls: awaiting.polls + 1, check } };
  }
  if (event.type !== "callback.awaited" || !callback) return undefined;
  const { token, progress } = event.data;
  const until = at + callback.forMs;
  const check = effect.terms.reconcilable ? { seq: event.seq, notBefore: at + pollDelayMs(0, callback) } : null;
  return {
    ...effect,
    deadline: until,
    callback: { ...callback, until },
    unreported: effect.unreported.filter((attempt) => attempt.token !== token),
    awaiting: { progress, polls: 0, check },
  };
}

/** Every callback that the effect has given out. Formats 1 and 2 kept those of earlier tries only while they were unheard. */
export function callbackIdsOf({ callback, earlierCallbacks = [], unheard = [] }: Effect): string[] {
  return [...new Set([...earlierCallbacks, ...unheard, ...(callback ? [callback.id] : [])])];
}

/** The effect's callback fields for a new try, whose tool may hand out the callback as late as `startedBy`. */
export function withCallback(
  earlier: Effect | undefined,
  callback: OpenCallback | undefined,
  startedBy: number,
): Pick<Effect, "callback" | "earlierCallbacks" | "unheard" | "heardBodies"> {
  const earlierCallbacks = earlier ? callbackIdsOf(earlier).filter((id) => id !== callback?.id) : [];
  const unheard = [...new Set([...(earlier?.unheard ?? []), ...(callback ? [callback.id] : [])])];
  return {
    ...(callback && { callback: { ...callback, until: startedBy + callback.forMs } }),
    ...(earlierCallbacks.length > 0 && { earlierCallbacks }),
    ...(unheard.length > 0 && { unheard }),
    ...(earlier?.heardBodies && { heardBodies: earlier.heardBodies }),
  };
}

export function heard(effect: Effect, callbackId: string | undefined): Effect {
  return effect.unheard ? { ...effect, unheard: effect.unheard.filter((id) => id !== callbackId) } : effect;
}

export function notAwaiting(effect: Effect): Effect {
  if (!effect.awaiting) return effect;
  const { awaiting: _awaiting, ...rest } = effect;
  return rest;
}
