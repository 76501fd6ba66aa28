import { digest, type EffectEntry, type EffectStatus, type Json, type Outcome } from "@rienda/protocol";
import type { OpenCallback, OwedWork } from "./call.ts";

export interface Doubt {
  reason: string;
  /** From when the tool can no longer be running, so that "it did not happen" stays true. */
  quietAt: number;
  needsPerson: boolean;
  checks: number;
  /** The `reconcile` that is owed. */
  check: OwedWork | null;
  /** The loss of history that may hide a try of it. */
  lostAt?: number;
}

export interface Effect extends EffectEntry {
  id: string;
  toolCallId: string;
  /** `null` once the latest try's claim is closed. */
  deadline: number | null;
  /** Tries whose worker has not had its last word, and what has been assumed of them since. */
  unreported: { token: string; assumed: Outcome | null }[];
  /** A try ended without a result since the effect was last settled, so a later try's error settles nothing. */
  hasLostTry?: boolean;
  /** Someone said that it did not happen while it could still be running. Its next try and its key wait until then. */
  keyHeldUntil?: number | null;
  doubt: Doubt | null;
  /** The latest loss of history after which someone found out whether it had happened. */
  clearedOfLossAt?: number;
  /** Of its latest try. The work may go on outside `until` then, whatever has become of the tool. */
  callback?: OpenCallback & { until: number };
  /** While it waits for that callback: what its tool returned, and the `reconcile` that is owed. */
  awaiting?: { progress: Json; polls: number; check: OwedWork | null } | undefined;
  /** The callbacks of its tries that could still say something new. */
  unheard?: string[];
}

/**
 * Names the try that a resolution is about. A count of tries can come round again after a failover, but a claim's random
 * token cannot. A loss of history may hide another try, so it gives the doubt a new name. So does each conflict.
 */
export function doubtIdOf(effect: Effect): string {
  const { terms, doubt, conflicts } = effect;
  const parts = conflictOf(effect)
    ? ["conflict", terms.token, conflicts.length]
    : ["doubt", terms.token, doubt?.lostAt ?? 0];
  return `dbt_${digest(parts).slice(0, 20)}`;
}

/** Whether it may stay open for hours, so that a call which waits for it must spend no time budget. */
export function isLongWait({ doubt, awaiting, callback }: Effect): boolean {
  return (
    awaiting !== undefined ||
    (doubt !== null && (doubt.needsPerson || doubt.lostAt !== undefined || callback !== undefined))
  );
}

/** The `reconcile` that is owed to it, for a doubt or in place of a callback. */
export function checkOf({ doubt, awaiting }: Effect): OwedWork | null {
  return (doubt ?? awaiting)?.check ?? null;
}

/** Lets a worker's own report of a time-out, which says more, arrive before the deadline does. */
export const REPORT_GRACE_MS = 500;

export function isOpen({ status }: { status: EffectStatus }): boolean {
  return status === "running" || status === "in_doubt";
}

/** The last moment at which the claimed try may still be running. */
export function runsUntil(deadline: number): number {
  return deadline - REPORT_GRACE_MS;
}

type Conflict = Effect["conflicts"][number];

export function unsettledConflicts({ conflicts }: Pick<Effect, "conflicts">): Conflict[] {
  return conflicts.filter(({ settledAt }) => settledAt === undefined);
}

/** The conflict that waits for an operator. While another try of the effect is open, that try is settled first. */
export function conflictOf(effect: Pick<Effect, "status" | "conflicts">): Conflict | undefined {
  return isOpen(effect) ? undefined : unsettledConflicts(effect).at(-1);
}

/** Whether the last word on it is still to come, so that its task must be kept. */
export function isUnsettled(effect: Pick<Effect, "status" | "conflicts">): boolean {
  return isOpen(effect) || unsettledConflicts(effect).length > 0;
}

/** The late result that proves that an effect happened, whatever was decided of it before. */
export function proofOf(effect: Effect): Conflict | undefined {
  return unsettledConflicts(effect).find(({ outcome }) => outcome === "happened");
}

export function idsOf(effect: Effect): { effectId: string; toolCallId: string } {
  return { effectId: effect.id, toolCallId: effect.toolCallId };
}

/** The service behind a callback may report before the tool has returned, so its effect need not be waiting yet. */
export function isResolvable({ status, callback }: Effect): boolean {
  return status === "in_doubt" || (status === "running" && callback !== undefined);
}
