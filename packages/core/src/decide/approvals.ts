import { approvalId } from "../ids.ts";
import { digest } from "../json.ts";
import { failure } from "../observation.ts";
import { type Approval, isEligible, revisionOf, standingVotes, type Vote } from "../task/approval.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import { findCall } from "../task/state.ts";
import { DEFAULT_GATE } from "../verdict.ts";
import type { Draft } from "./draft.ts";

export function park(draft: Draft, command: CommandOf<"park">): void {
  const call = draft.owedCall(command, "asking");
  if (!call?.judgement) return;
  const { usage, budget } = draft.state;
  if (usage.approvals >= budget.approvals) {
    draft.emit("call.deferred", { toolCallId: call.id });
    return;
  }
  const { reason, gate = DEFAULT_GATE } = call.judgement.verdict;
  const id = approvalId(call.id, call.approvalRounds + 1);
  draft.emit("approval.requested", { approvalId: id, toolCallId: call.id, tool: call.tool, reason, ...gate });
}

export function vote(draft: Draft, command: CommandOf<"vote">): Refusal | undefined {
  const approval = draft.state.calls.find((call) => call.approval?.id === command.approvalId)?.approval;
  if (approval && isRepeat(approval, command.vote)) return undefined;
  if (approval?.status !== "pending") {
    const message = `Approval ${command.approvalId} is no longer pending.`;
    return { code: "approval_settled", message, remedy: "Read it to see how it ended." };
  }
  if (!isEligible(command.vote.groups, approval.approvers)) {
    const message = `Approval ${approval.id} is for the groups ${approval.approvers.join(", ")}.`;
    return { code: "not_eligible", message, remedy: "Ask someone in one of them to decide." };
  }

  if (command.vote.decision === "approve" && (command.revision ?? revisionOf(approval)) !== revisionOf(approval)) {
    const message = `The arguments of ${approval.id} were edited after you read them.`;
    return { code: "approval_changed", message, remedy: "Read it again before you approve." };
  }

  const { toolCallId } = approval;
  const { args, ...cast } = command.vote;
  const isEdit = cast.decision === "approve" && args !== undefined && digest(args) !== digest(approval.args);
  draft.emit("approval.decided", { approvalId: approval.id, toolCallId, ...cast, ...(isEdit ? { args } : {}) });

  if (cast.decision === "reject") {
    const note = cast.note ? ` Their note: ${cast.note}` : "";
    const message = `A person rejected this call, so it was not run. Do not try it again.${note}`;
    draft.observe(toolCallId, failure("rejected", message));
  } else if (isEdit || findCall(draft.state, toolCallId)?.approval?.status === "approved") {
    draft.emit("call.woken", { toolCallId });
  }
  return undefined;
}

/** Whether this person has already cast this vote, on the arguments as they stand. */
export function isRepeat(approval: Pick<Approval, "decisions" | "args">, vote: Vote): boolean {
  const sameArgs = vote.args === undefined || digest(vote.args) === digest(approval.args);
  return sameArgs && standingVotes(approval).some(({ by, decision }) => by === vote.by && decision === vote.decision);
}

export function applyApprovalTimers(draft: Draft): void {
  for (const { approval } of draft.state.calls) {
    if (approval?.status !== "pending") continue;
    const { id: approvalId, toolCallId, expiresAt, escalation } = approval;
    if (expiresAt !== null && draft.now >= expiresAt) {
      draft.emit("approval.expired", { approvalId, toolCallId });
      draft.observe(toolCallId, failure("expired", "Nobody decided on this call in time, so it was not run."));
    } else if (escalation && !escalation.done && draft.now >= escalation.at) {
      draft.emit("approval.escalated", { approvalId, toolCallId, to: escalation.to });
      if (findCall(draft.state, toolCallId)?.approval?.status === "approved") draft.emit("call.woken", { toolCallId });
    }
  }
}
