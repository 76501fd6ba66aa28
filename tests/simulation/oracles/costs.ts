import type { Transition } from "@rienda/core";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

const cents = (usd: number): number => Math.round(usd * 100);

function centsOf({ event: { data } }: Transition): number {
  return "usage" in data && "model" in data ? cents(data.usage.costUsd) : 0;
}

/** No model call starts once a quota on cost has been spent, and each crossing of 80% of it is warned of once. */
export function costs(system: System): Oracle {
  const { witness } = system;
  /** When each model call that counts was committed. */
  const countedAt = new Map<Transition, number>();
  const spentBefore = (time: number): number =>
    witness.changes.reduce((sum, change) => sum + ((countedAt.get(change) ?? time) < time ? centsOf(change) : 0), 0);
  const limitIn = (quotas = witness.controls.quotas): number =>
    cents(quotas.find(({ costUsd }) => costUsd !== undefined)?.costUsd ?? Number.POSITIVE_INFINITY);

  return {
    onCommit({ taskId, state }, changes) {
      const paid = changes.filter((change) => centsOf(change) > 0);
      const warnings = changes.filter(({ event }) => event.type === "quota.warning").length;
      if (paid.length + warnings === 0) return;
      const before = spentBefore(Number.POSITIVE_INFINITY);
      // A call that was under way when the quota was added need not count, so an older task is taken at its word.
      const wasOn = witness.quotasSince(state.createdAt).every((quotas) => Number.isFinite(limitIn(quotas)));
      if (wasOn || changes.some(({ event }) => event.type === "quota.spent"))
        for (const change of paid) countedAt.set(change, system.now);
      const mark = (limitIn() * 8) / 10;
      const crossings = before < mark && spentBefore(Number.POSITIVE_INFINITY) >= mark ? 1 : 0;
      must(warnings === crossings, `${taskId} gave ${warnings} warnings for ${crossings} crossings of a quota.`);
    },
    onPrompt({ taskId, takenAt }) {
      if (witness.hasFailedOverSince(takenAt)) return;
      const limit = Math.max(...witness.quotasSince(takenAt).map((quotas) => limitIn(quotas)));
      must(spentBefore(takenAt) < limit, `${taskId} called its model though the quota on cost was spent.`);
    },
  };
}
