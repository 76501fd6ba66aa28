import { digest, type Json, type JsonObject } from "../json.ts";
import type { EffectClass } from "../tool.ts";
import { DEFAULT_GATE, type Judgement } from "../verdict.ts";
import type { EventOf, EventType, TaskEvent } from "./events.ts";
import type { Call } from "./state.ts";

export const APPROVAL_STATUSES = ["pending", "approved", "rejected", "expired", "cancelled"] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

export interface Vote {
  by: string;
  via: string;
  decision: "approve" | "reject";
  note: string | null;
  /** `"all"` for an administrator. */
  groups: string[] | "all";
  /** New arguments. Votes cast before them no longer count. */
  args?: JsonObject;
  /** The trace of the request that carried the vote. */
  traceparent?: string;
}

export interface Approval {
  id: string;
  toolCallId: string;
  tool: string;
  args: JsonObject;
  effect: EffectClass;
  contract: string;
  facts: Json;
  reason: string;
  approvers: string[];
  quorum: number;
  status: ApprovalStatus;
  decisions: (Vote & { at: number })[];
  createdAt: number;
  expiresAt: number | null;
  settledAt: number | null;
  escalation: { at: number; to: string[]; done: boolean } | null;
}

export type ApprovalEvent = EventOf<Extract<EventType, `approval.${string}`>>;

export function isApprovalEvent(event: TaskEvent): event is ApprovalEvent {
  return event.type.startsWith("approval.");
}

export function isEligible(groups: Vote["groups"], approvers: string[]): boolean {
  return groups === "all" || approvers.length === 0 || approvers.some((group) => groups.includes(group));
}

/** The votes cast on the arguments as they now stand. */
export function standingVotes({ decisions }: Pick<Approval, "decisions">): Approval["decisions"] {
  const lastEdit = decisions.findLastIndex((vote) => vote.args !== undefined);
  return decisions.slice(Math.max(0, lastEdit));
}

/** How many times its arguments have been edited. */
export function revisionOf({ decisions }: Pick<Approval, "decisions">): number {
  return decisions.filter((vote) => vote.args !== undefined).length;
}

function peopleInFavour(approval: Approval, approvers: string[]): string[] {
  const votes = standingVotes(approval).filter(
    (vote) => vote.decision === "approve" && isEligible(vote.groups, approvers),
  );
  return [...new Set(votes.map((vote) => vote.by))];
}

/** The groups that may decide under a verdict; an escalation that has happened adds its own. */
export function approversUnder({ verdict }: Judgement, approval: Approval): string[] {
  const { approvers, escalate } = verdict.gate ?? DEFAULT_GATE;
  return approval.escalation?.done ? withGroups(approvers, escalate?.to ?? []) : approvers;
}

function withGroups(approvers: string[], more: string[]): string[] {
  // No groups means any approver, which naming some would narrow.
  return approvers.length === 0 ? approvers : [...new Set([...approvers, ...more])];
}

/**
 * Who lets this call run: the people who approved it, `"policy"`, or nobody.
 * An approval counts only for the same arguments and contract, and only if it meets the rule that holds now.
 */
export function authorityFor(call: Call, judgement: Judgement): string | undefined {
  const { verdict } = judgement;
  if (verdict.decision === "deny") return undefined;
  const { approval } = call;
  if (
    approval?.status === "approved" &&
    approval.contract === judgement.contract &&
    digest(approval.args) === digest(call.args)
  ) {
    const people = peopleInFavour(approval, approversUnder(judgement, approval));
    if (people.length >= (verdict.gate ?? DEFAULT_GATE).quorum) return people.join(", ");
  }
  return verdict.decision === "allow" ? "policy" : undefined;
}

/** The call's approval as it stands after the event. */
export function evolveApproval(call: Call, event: ApprovalEvent): Approval {
  const at = Date.parse(event.at);
  const { approval, judgement } = call;
  if (!judgement) throw new Error(`Event ${event.seq} (${event.type}) is about ${call.id}, which has no verdict.`);
  const judged = { effect: judgement.effect, facts: judgement.facts, reason: judgement.verdict.reason };

  if (event.type === "approval.requested") {
    const { approvalId, approvers, quorum, expiresAfterMs, escalate } = event.data;
    return {
      id: approvalId,
      toolCallId: call.id,
      tool: call.tool,
      args: call.args,
      contract: judgement.contract,
      ...judged,
      approvers,
      quorum,
      status: "pending",
      decisions: [],
      createdAt: at,
      expiresAt: expiresAfterMs === null ? null : at + expiresAfterMs,
      settledAt: null,
      escalation: escalate && { at: at + escalate.afterMs, to: escalate.to, done: false },
    };
  }

  if (!approval) throw new Error(`Event ${event.seq} (${event.type}) is about ${call.id}, which has no approval.`);
  switch (event.type) {
    case "approval.updated":
      return tallied({ ...approval, ...judged, approvers: event.data.approvers, quorum: event.data.quorum }, at);
    case "approval.escalated": {
      // The new groups can make a vote count that an edit's stricter rule had set aside.
      const { to } = event.data;
      const approvers = withGroups(approval.approvers, to);
      return tallied({ ...approval, approvers, escalation: { at, to, done: true } }, at);
    }
    case "approval.decided": {
      const { approvalId: _approval, toolCallId: _call, ...vote } = event.data;
      const voted = {
        ...approval,
        args: vote.args ?? approval.args,
        decisions: [...approval.decisions, { ...vote, at }],
      };
      if (vote.decision === "reject") return { ...voted, status: "rejected", settledAt: at };
      const counted = tallied(voted, at);
      // Until the edit has been judged, the next approver must not be shown the facts of the old arguments.
      return vote.args && counted.status === "pending" ? { ...counted, facts: null } : counted;
    }
    case "approval.expired":
      return { ...approval, status: "expired", settledAt: at };
    case "approval.cancelled":
      return { ...approval, status: "cancelled", settledAt: at };
  }
}

function tallied(approval: Approval, at: number): Approval {
  const met = peopleInFavour(approval, approval.approvers).length >= approval.quorum;
  return met ? { ...approval, status: "approved", settledAt: at } : approval;
}
