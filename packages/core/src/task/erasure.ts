import type { KeyHolder } from "./ledger.ts";
import type { EffectRecord } from "./records.ts";

/**
 * What an erasure leaves of a settled effect: its id, tool, status, times and approvers. The fields that stay are
 * listed, so that a field that is added later is erased by default.
 */
export function reduced(effect: EffectRecord): EffectRecord {
  const { format, id, taskId, toolCallId, tool, status, createdAt, settledAt, approvedBy, tries } = effect;
  return {
    ...{ format, id, taskId, toolCallId, tool, class: effect.class, status, createdAt, settledAt, approvedBy, tries },
    ...{ erased: true, owner: "", agent: null, metadata: {}, args: {}, facts: null, key: null, result: null },
    ...{ contract: "", pool: "", deadline: null, unreported: [], doubt: null, resolution: null, conflicts: [] },
    ...(effect.undoes && { undoes: effect.undoes }),
    terms: { token: "", timeoutMs: 0, leaseMs: 0, keyTtlMs: null, reconcilable: false },
  };
}

/** The holder without the results of these effects. It still stops a repeat, which then gets no result. */
export function withoutResultsOf(effectIds: ReadonlySet<string>, holder: KeyHolder): KeyHolder {
  return {
    ...holder,
    ...(effectIds.has(holder.effectId) && { result: null }),
    ...(holder.proven && { proven: withoutResultsOf(effectIds, holder.proven) }),
  };
}
