import type { SharedValue, TaskState } from "@rienda/core";
import type { Clock } from "./ports/clock.ts";
import type { StoredTask } from "./ports/tasks.ts";

/** A task as it was read or committed. Passing it back to `execute` saves a read. */
export interface Snapshot extends StoredTask {
  state: TaskState;
  /** Whether the store holds only an outline of this state. */
  isOutline: boolean;
  clock: Clock;
  /** The era of this process in which it was read; see `Writer`. */
  era: number;
  /** By that clock: just before the read was sent, and when it was answered. */
  askedAt: number;
  answeredAt: number;
  /** The keys that its last commit read or wrote, which the next is likely to need. */
  keys: ReadonlyMap<string, SharedValue | null>;
  /** When the store last told its time, if the times above have been carried forward since. */
  timedAt?: number;
}

type Reading = Pick<Snapshot, "now" | "clock" | "askedAt" | "answeredAt">;

/** The store's time now, never ahead of it. */
export function timeOf({ now, clock, answeredAt }: Reading): number {
  return now + Math.floor(clock.elapsed() - answeredAt);
}

/** How long until the store's clock reaches a deadline, never more than is really left. */
export function msUntil({ now, clock, askedAt }: Reading, deadline: number): number {
  return deadline - now - (clock.elapsed() - askedAt);
}

/** The two clocks drift apart, and after a failover the store has another one. */
const CARRIED_MS = 10_000;

/** A committed snapshot as if it had been read just now, or `undefined` if its time can no longer be trusted. */
export function asJustRead(committed: Snapshot): Snapshot | undefined {
  const { state, isOutline, now, configVersion, era, clock, askedAt, answeredAt, timedAt = answeredAt } = committed;
  if (clock.elapsed() - timedAt > CARRIED_MS) return undefined;
  const ms = timeOf(committed) - now;
  return {
    state,
    isOutline,
    now: now + ms,
    configVersion,
    era,
    clock,
    askedAt: askedAt + ms,
    answeredAt: answeredAt + ms,
    keys: new Map(),
    timedAt,
  };
}
