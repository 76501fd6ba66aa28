import { digest, type Verdict } from "@rienda/protocol";
import { subjectOf } from "../call/subject.ts";
import { applyPolicy, type Policy } from "../policy.ts";
import { effectiveArgsOf } from "../task/approval.ts";
import { underReview } from "../task/authority.ts";
import type { Call, CallIn } from "../task/call.ts";
import { usedOf } from "../task/limits.ts";
import { needsAfter, summaryOf } from "../task/needs.ts";
import { asSeenFor, undoingBy } from "../task/task-undo.ts";
import { denialBy, needsOf, underLimits, withRepeatSigns } from "../verdict.ts";
import { wakeIfApproved } from "./approvals.ts";
import type { Decider } from "./decider.ts";
import { withGrants } from "./grants.ts";

// A parked call follows the policy in force. It is judged on what was recorded when it was parked, so no tool is asked
// and no caller has to be there. Nothing runs on such a verdict: a worker still judges the call before its claim.

/** `undefined` if the policy cannot judge the call. It then stays as it is, and meets that error once it is approved. */
function verdictUnder(policy: Policy, decider: Decider, call: CallIn<"parked">): Verdict | undefined {
  const { judgement, approval } = call;
  const { effect, facts, origins, trust, basis, key } = judgement;
  if (!basis) return undefined;
  const applied = applyPolicy(policy, {
    tool: call.tool,
    effect,
    opinion: basis.opinion,
    args: effectiveArgsOf(approval),
    facts,
    env: basis.env,
    // With today's time, a reload during a freeze would deny every call that was going to wait for its end.
    now: basis.now ?? approval.createdAt,
    origins,
    trust,
    subject: subjectOf(asSeenFor(decider.state, call.id)),
    originalNeeds: undoingBy(decider.state, call)?.needs,
  });
  if ("error" in applied) return undefined;
  // A limit that denies may have room again by the time of the claim, so it is left for then.
  const asking = applied.charges.filter(({ decision }) => decision === "ask");
  const limited = underLimits(applied.verdict, asking, (charge) => usedOf(decider.shared, charge));
  const reviewed = underReview(call, { ...judgement, verdict: limited });
  const asked = withRepeatSigns(reviewed, judgement.verdict, key !== null);
  return withGrants(decider, call, { ...judgement, verdict: asked });
}

/**
 * Brings a parked call under the policy in force. Votes stay, since the call is the same, and are counted against the new
 * needs. A call of which the policy asks the same as before gets no event.
 */
function followPolicy(decider: Decider, call: Call): void {
  const { policy } = decider.controls;
  if (call.phase !== "parked" || !policy || policy.version === call.judgement.verdict.policyVersion) return;
  const verdict = verdictUnder(policy.compiled(), decider, call);
  if (!verdict) return;
  const { id: toolCallId, approval } = call;
  const needs = needsAfter(needsOf(verdict), decider.now - approval.createdAt);
  if (verdict.decision === "ask" && digest([needs, verdict.reason]) === digest([approval.needs, approval.reason]))
    return;

  decider.emit("call.reconsidered", { toolCallId, verdict });
  if (verdict.decision === "deny") {
    decider.cancelApproval(toolCallId, "The policy changed, and now denies this call.");
    decider.observe(toolCallId, denialBy(verdict));
  } else if (verdict.decision === "allow") {
    decider.cancelApproval(toolCallId, "The policy changed, and this call no longer needs approval.");
    decider.emit("call.woken", { toolCallId });
  } else {
    const { policyVersion } = verdict;
    decider.emit("approval.updated", {
      approvalId: approval.id,
      toolCallId,
      ...summaryOf(needs),
      needs,
      policyVersion,
    });
    wakeIfApproved(decider, toolCallId);
  }
}

/** Applies `followPolicy` to one call, named by its own id or its approval's, or to every call of the task. */
export function reconsider(decider: Decider, id?: string): void {
  for (const call of decider.state.calls)
    if (id === undefined || call.id === id || call.approval?.id === id) followPolicy(decider, call);
}
