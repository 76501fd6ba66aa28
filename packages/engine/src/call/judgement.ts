import { applyPolicy, type Call, type Case } from "@rienda/core";
import {
  canonicalJson,
  type Failure,
  failure,
  type Judgement,
  type Provenance,
  type ToolListing,
} from "@rienda/protocol";
import type { Prepared, ToolPort } from "../ports/tools.ts";

/** A call, with what its tool or its caller has said about it. */
export interface Hearing extends Pick<Case, "subject" | "originalNeeds" | "now"> {
  call: Pick<Call, "tool" | "args" | "approval">;
  listing: Pick<ToolListing, "contract" | "effect" | "driftingFacts" | "trusted" | "callbackMs" | "keyScope"> & {
    codeHash?: string;
    hasUndo?: true;
  };
  prepared: Prepared;
  lookupTimes: string[];
  findProvenance(): Promise<Provenance>;
}

/** 3. Applies the policy to what the tool said. Limits are checked later, atomically with the commit. */
export async function judgementOf(
  { policy, env }: Pick<ToolPort, "policy" | "env">,
  { subject, originalNeeds, now, call, listing, prepared, lookupTimes, findProvenance }: Hearing,
): Promise<Judgement | Failure> {
  const { contract, codeHash, effect, driftingFacts, trusted, callbackMs, keyScope } = listing;
  const { args, key, facts, sealedFacts, unmasked, opinion } = prepared;
  let provenance = policy.readsProvenance ? await findProvenance() : undefined;
  const applied = applyPolicy(policy, {
    tool: call.tool,
    effect,
    opinion,
    args,
    facts,
    unmasked,
    env,
    now,
    ...provenance,
    subject,
    originalNeeds,
  });
  if ("error" in applied)
    return failure("policy_error", `Nothing was run, because the call could not be judged. ${applied.error}`);
  const { verdict, charges, isTimed } = applied;
  // Finding origins costs a read of the journal, so it is skipped for a call that nobody will review.
  const mayBeReviewed = call.approval !== null || [verdict, ...charges].some(({ decision }) => decision === "ask");
  if (mayBeReviewed) provenance ??= await findProvenance();
  return {
    verdict,
    contract,
    effect,
    hasUndo: listing.hasUndo === true,
    key: effect === "read" ? null : key,
    ...(keyScope && effect !== "read" && key !== null && { keyScope }),
    facts,
    ...(codeHash && { codeHash }),
    basis: { env, opinion, ...(isTimed && { now }), ...(canonicalJson(args) !== canonicalJson(call.args) && { args }) },
    ...(sealedFacts && { sealedFacts }),
    ...(lookupTimes.length > 0 && { lookupTimes }),
    ...(driftingFacts.length > 0 && { driftingFacts }),
    ...(callbackMs && { callbackMs }),
    ...(charges.length > 0 && { charges }),
    ...(trusted && { trusted }),
    ...provenance,
  };
}
