import type { EventOf, Need, TaskEvent, TaskSpec } from "@rienda/protocol";
import { lookupTimesIn } from "../facts.ts";
import { taskIdOf } from "../ids.ts";
import type { Lead, Progress } from "./children.ts";
import { type Effect, proofOf } from "./effect.ts";
import { withCallback } from "./evolve-callback.ts";
import { escalated } from "./needs.ts";

/** Format 1 did not record when a lookup of facts began, so it is assumed to have taken at most this long. */
const LONGEST_LOOKUP_MS = 60_000;

/** Format 2 stored no `stem`. This derives one for a child or an undo from its own spec, as far as possible. */
export function withOwnStem(spec: TaskSpec): TaskSpec {
  const { tool, args } = Object(spec.agent ? null : spec.input) as { tool?: string; args?: { effectId?: string } };
  const effectId = spec.undoes?.effectId ?? (tool?.endsWith(".freeKey") ? args?.effectId : undefined);
  const rootId = spec.heritage?.ancestors[0] ?? (effectId && taskIdOf(effectId));
  const agent = spec.agent?.name ?? spec.undoes?.agent;
  return spec.stem || !rootId ? spec : { ...spec, stem: { rootId, owner: spec.owner, agents: agent ? [agent] : [] } };
}

/**
 * A whole journal as today's rules would have written it. In the core, only this file knows older formats. Nothing
 * stored is rewritten, because each event's hash covers it as it was; states and records are folded again.
 */
export function upgradeJournal(events: readonly TaskEvent[]): TaskEvent[] {
  return events.map(journalUpgrader());
}

/** Like `upgradeJournal`, for a journal that is read in parts. It must be given every event, in order. */
export function journalUpgrader(): (event: TaskEvent) => TaskEvent {
  let isOfFormat1 = false;
  // A later release may have continued a format 1 task, so an old event is recognised by the fields that it lacks.
  const rules = new Map<string, string>();
  const needs = new Map<string, Need>();
  return (event) => {
    if (event.type === "task.created") isOfFormat1 = event.data.format <= 1;
    if (!isOfFormat1) return event;
    switch (event.type) {
      case "call.judged": {
        const { toolCallId, verdict, facts, codeHash } = event.data;
        rules.set(toolCallId, verdict.rule);
        if (codeHash !== undefined) return event;
        const at = Date.parse(event.at);
        const lookupTimes = lookupTimesIn(facts, at - LONGEST_LOOKUP_MS, at + 1000);
        return lookupTimes.length > 0 ? { ...event, data: { ...event.data, lookupTimes } } : event;
      }
      case "approval.requested":
      case "approval.updated": {
        if (event.data.needs) return event;
        const { approvalId, toolCallId, approvers, quorum } = event.data;
        const timers = event.type === "approval.requested" ? event.data : needs.get(approvalId);
        const { expiresAfterMs = null, escalate = null } = timers ?? {};
        const need = { rule: rules.get(toolCallId) ?? "default", approvers, quorum, expiresAfterMs, escalate };
        needs.set(approvalId, need);
        return { ...event, data: { ...event.data, needs: [need] } } as TaskEvent;
      }
      case "approval.escalated": {
        const need = needs.get(event.data.approvalId);
        if (need) needs.set(event.data.approvalId, escalated(need));
        return { ...event, data: { ...event.data, need: event.data.need ?? 0 } };
      }
      default:
        return event;
    }
  };
}

/** Format 2 let a worker record a try whose claim a failover had taken back. Its journals still have to fold. */
export function recoveredInFormat2(before: Effect | undefined, event: EventOf<"effect.recovered">): Effect {
  const at = Date.parse(event.at);
  const { effectId: id, terms, how, outcome, result, callback } = event.data;
  if (!before) throw new Error(`Event ${event.seq} recovers ${id}, which has no entry.`);
  const unreported = before.unreported.filter(({ token }) => token !== terms.token);
  const effect = {
    ...before,
    unreported,
    tries: before.tries + Number(unreported.length === before.unreported.length),
  };
  if (outcome === "happened") return { ...effect, conflicts: [...effect.conflicts, { outcome, result, at }] };

  const hasHappened = effect.status === "done" || (effect.status === "failed" && proofOf(effect) !== undefined);
  const mayBeRunning = how === "timed_out";
  const open = mayBeRunning ? [{ token: terms.token, assumed: hasHappened ? ("happened" as const) : null }] : [];
  const next = { ...effect, unreported: [...effect.unreported, ...open], ...withCallback(effect, callback, at) };
  if (hasHappened) return next;
  const quietAt = Math.max(mayBeRunning ? at + terms.timeoutMs + terms.leaseMs : 0, next.callback?.until ?? 0);
  return {
    ...next,
    ...(!mayBeRunning && { hasLostTry: true }),
    // The effect was settled as failed without knowing of this try, so it reopens with this try as its latest.
    ...(effect.status === "failed" && { status: "running", terms, result: null, settledAt: null }),
    doubt: effect.doubt && { ...effect.doubt, quietAt: Math.max(effect.doubt.quietAt, quietAt) },
  };
}

/** Format 2 stored a child's lead and its progress as the `result` of a running effect. */
export function upgradeLead(stored: Lead | { result: Lead["order"] } | null): Lead | null {
  return stored && "result" in stored ? { order: stored.result } : stored;
}

export function upgradeProgress(stored: Progress | { result: Progress } | null): Progress | null {
  return stored && "result" in stored ? stored.result : stored;
}
