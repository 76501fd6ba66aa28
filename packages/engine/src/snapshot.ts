import type { SharedValue, TaskState } from "@rienda/core";
import type { Clock } from "./ports/clock.ts";
import type { StoredTask } from "./ports/tasks.ts";

/** A task as it was read or committed. Passing it back to `execute` saves a read. */
export interface Snapshot extends StoredTask {
  state: TaskState;
  /** Whether the store holds only an outline of this state. */
  isOutline: boolean;
  clock: Clock;
  /** The era of this process in which the task was read; see `Writer`. */
  era: number;
  /** `clock.elapsed()` just before the read was sent, and when it was answered. */
  askedAt: number;
  answeredAt: number;
  /** The shared keys that the task's last commit read or wrote, which the next commit is likely to need. */
  keys: ReadonlyMap<string, SharedValue | null>;
  /** The original `answeredAt`, if `asJustRead` has moved the times above forward. */
  timedAt?: number;
}

type Reading = Pick<Snapshot, "now" | "clock" | "askedAt" | "answeredAt">;

/** Estimates the store's time now. The estimate is never ahead of the real time. */
export function timeOf({ now, clock, answeredAt }: Reading): number {
  return now + Math.floor(clock.elapsed() - answeredAt);
}

/** How long until the store's clock reaches a deadline, never more than is really left. */
export function msUntil({ now, clock, askedAt }: Reading, deadline: number): number {
  return deadline - now - (clock.elapsed() - askedAt);
}

/** How long the store's time may be extrapolated. Clocks drift, and a failover changes the store's clock. */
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
