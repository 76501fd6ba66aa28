import type { TaskState } from "@rienda/core";

/** A task as it was read or committed. Passing it back to `execute` saves a read. */
export interface Snapshot {
  state: TaskState;
  /** Redis's time at the read. */
  now: number;
  /** `performance.now()` just before the read was sent, and when it was answered. */
  askedAt: number;
  answeredAt: number;
  catalogVersion: string;
  /** The ledger entries read so far, as stored. */
  holders: ReadonlyMap<string, string | null>;
}

export type Clock = Pick<Snapshot, "now" | "askedAt" | "answeredAt">;

/** Redis's time now, never ahead of it. */
export function timeOf({ now, answeredAt }: Clock): number {
  return now + Math.floor(performance.now() - answeredAt);
}

/** How long until Redis's clock reaches a deadline, never more than is really left. */
export function msUntil({ now, askedAt }: Clock, deadline: number): number {
  return deadline - now - (performance.now() - askedAt);
}
