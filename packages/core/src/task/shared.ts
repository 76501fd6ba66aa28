import type { Span } from "@rienda/protocol";

/** A value that tasks share under a key, such as the effect that holds a tool's key. It counts as gone once it expires. */
export type SharedValue = object & { expiresAt?: number | null };

/** The name of a key, typed by the value that it has. */
export type Key<Value extends SharedValue> = string & { readonly value?: Value };

/** What has been read from the store. `null` is a key that was read and found free. */
export interface Known {
  keys: Pick<ReadonlyMap<string, SharedValue | null>, "get">;
  /** The units in each bucket of a limit. */
  used?: ReadonlyMap<string, number>;
}

/** One bucket of a limit, in units. */
export interface Tally {
  windowMs: number;
  /** What was stored when it was read, and what this decision has reserved since. */
  stored: number;
  added: number;
  /** The most that the bucket may hold when the commit lands. `null` if the decision does not depend on it. */
  ceiling: number | null;
}

export function unlessExpired<Value extends SharedValue>(value: Value | null | undefined, now: number): Value | null {
  return value && now < (value.expiresAt ?? Number.POSITIVE_INFINITY) ? value : null;
}

/**
 * One decision's view of the keys and limits that tasks share. It records what the rules read, which becomes the
 * conditions of the commit, and what they change. A rule may ask for anything: what has not been read from the store yet
 * counts as empty and is listed in `unread`, and the decision is then made again once it has been read.
 */
export class Shared {
  readonly reliedOn = new Map<string, SharedValue | null>();
  readonly changed = new Map<string, SharedValue | null>();
  readonly tallies = new Map<string, Tally>();
  readonly unread: { keys: string[]; spans: Span[] } = { keys: [], spans: [] };
  readonly now: number;
  readonly #known: Known;

  constructor(known: Known, now: number) {
    this.#known = known;
    this.now = now;
  }

  get<Value extends SharedValue>(key: Key<Value>): Value | null {
    if (this.changed.has(key)) return unlessExpired(this.changed.get(key) as Value | null, this.now);
    const stored = this.#known.keys.get(key);
    if (stored === undefined && !this.reliedOn.has(key)) this.unread.keys.push(key);
    this.reliedOn.set(key, stored ?? null);
    return unlessExpired(stored as Value | null | undefined, this.now);
  }

  set<Value extends SharedValue>(key: Key<Value>, value: NoInfer<Value> | null): void {
    this.changed.set(key, value);
  }

  tally({ bucket, windowMs }: Span): Tally {
    const stored = this.#known.used?.get(bucket);
    if (!this.tallies.has(bucket)) {
      if (stored === undefined) this.unread.spans.push({ bucket, windowMs });
      this.tallies.set(bucket, { windowMs, stored: stored ?? 0, added: 0, ceiling: null });
    }
    return this.tallies.get(bucket) as Tally;
  }
}
