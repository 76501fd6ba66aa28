import { digest, type EffectEntry, type EffectStatus, type Json, type Outcome } from "@rienda/protocol";
import type { OpenCallback, OwedWork } from "./call.ts";

export interface Doubt {
  reason: string;
  /** From this time the tool can no longer be running, so an answer of "it did not happen" stays true. */
  quietAt: number;
  needsPerson: boolean;
  checks: number;
  /** The job that is owed to call the tool's `reconcile`. */
  check: OwedWork | null;
  /** The time of a loss of history that may hide a try of the effect. */
  lostAt?: number;
}

export interface Effect extends EffectEntry {
  id: string;
  toolCallId: string;
  /** `null` once the latest try's claim is closed. */
  deadline: number | null;
  /** The tries whose worker has not made its final report, and the outcome that has since been assumed for each. */
  unreported: { token: string; assumed: Outcome | null }[];
  /** A try ended without a result since the effect was last settled, so a later try's error settles nothing. */
  hasLostTry?: boolean;
  /** The effect was declared not to have happened while a try could still run. No new try starts before this. */
  keyHeldUntil?: number | null;
  doubt: Doubt | null;
  /** The time of the latest loss of history after which someone checked whether the effect happened. */
  clearedOfLossAt?: number;
  /** The latest try's callback. The outside work may go on up to `until`, even if the tool has exited. */
  callback?: OpenCallback & { until: number };
  /** Set while the callback is awaited: what the tool returned, and the `reconcile` job that is owed. */
  awaiting?: { progress: Json; polls: number; check: OwedWork | null } | undefined;
  /** The ids of the effect's callbacks that have not arrived, and could still change what is known. */
  unheard?: string[];
  /** The ids of the callbacks of its earlier tries. */
  earlierCallbacks?: string[];
  /** For each callback that has arrived, its id and the hash of its body. They tell a repeat after the journal has gone. */
  heardBodies?: string[];
}

/**
 * Names the try that a resolution is about. It uses the claim's random token, because a count of tries can repeat after
 * a failover. The id also changes with each loss of history and each conflict, which bring new evidence.
 */
export function doubtIdOf(effect: Effect): string {
  const { terms, doubt, conflicts } = effect;
  const parts = conflictOf(effect)
    ? ["conflict", terms.token, conflicts.length]
    : ["doubt", terms.token, doubt?.lostAt ?? 0];
  return `dbt_${digest(parts).slice(0, 20)}`;
}

/** Whether the effect may stay open for hours. A call that waits for such an effect spends no time budget. */
export function isLongWait({ doubt, awaiting, callback }: Effect): boolean {
  return (
    awaiting !== undefined ||
    (doubt !== null && (doubt.needsPerson || doubt.lostAt !== undefined || callback !== undefined))
  );
}

/** The `reconcile` job that is owed to the effect, for a doubt or while it waits for a callback. */
export function checkOf({ doubt, awaiting }: Effect): OwedWork | null {
  return (doubt ?? awaiting)?.check ?? null;
}

/** A claim outlasts its tool's time-out by this much, so that the worker's more precise report arrives first. */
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

/** Whether the effect is open or has an open conflict, so that its task must be kept. */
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

/** Whether a person may resolve the effect. One with a callback qualifies even before its tool has returned. */
export function isResolvable({ status, callback }: Effect): boolean {
  return status === "in_doubt" || (status === "running" && callback !== undefined);
}
