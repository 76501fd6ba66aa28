import type { Charge, EventView, Json } from "@rienda/protocol";
import { subjectOfRecord } from "./call/subject.ts";
import { applyPolicy, type Case, type Limit, type Policy } from "./policy.ts";
import { effectiveArgsOf } from "./task/approval.ts";
import { proofOf } from "./task/effect.ts";
import type { EffectRecord } from "./task/records.ts";

// A new or changed limit must count the calls that ran before it. Effects are found in the ledger, and reads in journals.

/** A call that ran, with what it `paid` to the limits of its time. */
export interface PastCall extends Pick<Case, "tool" | "effect" | "args" | "facts" | "unmasked" | "subject" | "now"> {
  toolCallId: string;
  paid: Charge[];
}

/** Gives nothing for an effect that is known not to have happened. */
export function pastCallOf(record: EffectRecord): PastCall | undefined {
  if (record.status === "failed" && !proofOf(record)) return undefined;
  const { toolCallId, tool, class: effect, facts, createdAt: now, charges: paid = [] } = record;
  return {
    toolCallId,
    tool,
    effect,
    args: effectiveArgsOf(record),
    facts,
    subject: subjectOfRecord(record),
    now,
    paid,
  };
}

/** The reads of one journal that were let run, each as it was last judged. */
export function pastReadsIn(events: readonly EventView[], subject: Case["subject"]): PastCall[] {
  // Each call's arguments as they were requested, and then after each edit that stands.
  const versions = new Map<string, Json[]>();
  const judged = new Map<string, PastCall>();
  const ran = new Set<string>();
  for (const { type, data, at } of events) {
    if (type === "call.requested") versions.set(data.toolCallId, [data.args]);
    if (type === "approval.edited") versions.get(data.toolCallId)?.push(data.args);
    if (type === "approval.edit_refused") versions.get(data.toolCallId)?.pop();
    if (type === "call.judged" && data.effect === "read") {
      const { toolCallId, tool, effect, facts, basis, verdict } = data;
      const args = basis?.args ?? versions.get(toolCallId)?.at(-1) ?? null;
      const paid = judged.get(toolCallId)?.paid ?? [];
      judged.set(toolCallId, { toolCallId, tool, effect, args, facts, subject, now: Date.parse(at), paid });
      if (verdict.decision === "allow") ran.add(toolCallId);
    }
    if (type === "limit.reserved") judged.get(data.toolCallId)?.paid.push(...data.charges);
    // An approved read has no event of its start. Only a call that ran has a duration, or waits for a callback.
    if (type === "callback.awaited" || (type === "call.observed" && data.durationMs !== undefined))
      ran.add(data.toolCallId);
  }
  return [...judged.values()].filter(({ toolCallId }) => ran.has(toolCallId));
}

/** What the call would have used of the limit, unless it did use that. If `when` fails on the call, it counts. */
export function missedCharges(policy: Policy, limit: Limit, call: PastCall, env: string): Charge[] {
  const applied = applyPolicy({ ...policy, rules: [], limits: [limit] }, { ...call, opinion: null, env });
  if ("error" in applied) return limit.when ? missedCharges(policy, { ...limit, when: undefined }, call, env) : [];
  return applied.charges.filter(
    (due) => !call.paid.some(({ bucket }) => [due.bucket, due.formerBucket].includes(bucket)),
  );
}
