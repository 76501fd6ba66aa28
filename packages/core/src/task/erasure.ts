import type { EffectVote } from "@rienda/protocol";
import type { KeyHolder } from "./ledger.ts";
import type { EffectRecord } from "./records.ts";

/**
 * What an erasure leaves of a settled effect: its id, tool, status and times, and who and what authorised it. The fields
 * that stay are listed, so that a field that is added later is erased by default.
 *
 * No secret random value may stay. The claim's token salts the hash of the whole record, so with the token anyone could
 * test guesses of what was erased. The idempotency key would lead to the same data in the outside service.
 */
export function reduced(effect: EffectRecord): EffectRecord {
  const { format, id, taskId, toolCallId, tool, status, createdAt, settledAt, approvedBy, tries } = effect;
  return {
    ...{ format, id, taskId, toolCallId, tool, class: effect.class, status, createdAt, settledAt, approvedBy, tries },
    ...{ erased: true, owner: "", agent: null, metadata: {}, args: {}, facts: null, key: null, result: null },
    ...{ contract: "", pool: "", deadline: null, unreported: [], doubt: null, resolution: null, conflicts: [] },
    ...(effect.undoes && { undoes: effect.undoes }),
    ...(effect.policyVersion !== undefined && { policyVersion: effect.policyVersion }),
    ...(effect.agentVersion !== undefined && { agentVersion: effect.agentVersion }),
    ...(effect.votes && { votes: effect.votes.map(reducedVote) }),
    ...(effect.grantId && { grantId: effect.grantId }),
    terms: { token: "", timeoutMs: 0, leaseMs: 0, keyTtlMs: null, reconcilable: false },
  };
}

function reducedVote({ by, via, credential, decision, at, edited }: EffectVote): EffectVote {
  return { by, via, credential, decision, note: null, at, ...(edited && { edited }) };
}

/** The holder without the results of these effects. It still stops a repeat, which then gets no result. */
export function withoutResultsOf(effectIds: ReadonlySet<string>, holder: KeyHolder): KeyHolder {
  const { owner: _owner, ...ownerless } = holder;
  return {
    ...(effectIds.has(holder.effectId) ? { ...ownerless, result: null } : holder),
    ...(holder.proven && { proven: withoutResultsOf(effectIds, holder.proven) }),
  };
}
