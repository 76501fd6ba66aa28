import {
  type ApprovalStatus,
  type Charge,
  digest,
  type EventView,
  type Json,
  type Judgement,
  type Need,
  type Undoing,
  type Verdict,
  type VerdictKind,
} from "@rienda/protocol";
import { subjectOf } from "./call/subject.ts";
import { approvedAt, type GrantHint, grantHintFor, type Reviewed } from "./grant-hints.ts";
import { EffectSources } from "./origins/effect-sources.ts";
import { provenanceOf } from "./origins/provenance.ts";
import { type Archive, SourceReader } from "./origins/source-reader.ts";
import { applyPolicy, type Case, type Policy } from "./policy.ts";
import { asSeenFor } from "./task/task-undo.ts";
import { withOwnStem } from "./task/upgrade.ts";
import { needsOf, toUnits, underLimits, withRepeatSigns } from "./verdict.ts";

/** A call as it was first judged, and what came of it. */
export interface RecordedCall extends Reviewed {
  toolCallId: string;
  case: Case;
  verdict: Verdict;
  isKeyed: boolean;
  /** The call was a duplicate or was already rejected. It asked nobody and used no limit, whatever its verdict. */
  wasMoot: boolean;
  didNotHappen: boolean;
}

/** Without an archive the calls' values are not traced, which saves reading other tasks and every attachment. */
export async function recordedCalls(events: readonly EventView[], archive?: Archive): Promise<RecordedCall[]> {
  const [first] = events;
  if (first?.type !== "task.created") return [];
  const spec = withOwnStem(first.data);
  const undone = new Map<string, Undoing | undefined>();
  const [reader, ofEffects] = archive ? [new SourceReader(archive), new EffectSources(archive)] : [];
  const args = new Map<string, Json>();
  const calls = new Map<string, RecordedCall>();
  for (const event of events) {
    await reader?.extend([event]);
    if (!("toolCallId" in event.data)) continue;
    const { toolCallId } = event.data;
    const at = Date.parse(event.at);
    const call = calls.get(toolCallId);
    if (event.type === "call.requested") args.set(toolCallId, event.data.args);
    if (event.type === "call.requested") undone.set(toolCallId, event.data.undoes ?? spec.undoes);
    if (call) follow(call, event, at);
    // Only verdicts that policy gave are replayed. A call with no contract freed a key without asking policy.
    if (call || event.type !== "call.judged" || event.data.contract === "") continue;
    const { tool, effect, facts, basis, verdict, key } = event.data;
    const seen = {
      args: basis?.args ?? args.get(toolCallId) ?? null,
      opinion: basis?.opinion ?? null,
      env: basis?.env ?? "",
      now: basis?.now ?? at,
    };
    const ofTask = { subject: subjectOf(asSeenFor(spec, toolCallId)), originalNeeds: undone.get(toolCallId)?.needs };
    const undoneId = undone.get(toolCallId)?.effectId;
    const sources = undoneId ? await ofEffects?.of(undoneId) : reader?.sources;
    const given = { tool, effect, facts, ...ofTask, ...seen, ...(sources && provenanceOf(sources, seen.args)) };
    calls.set(toolCallId, {
      toolCallId,
      at,
      case: given,
      verdict,
      isKeyed: key !== null,
      scope: digest([given.subject.owner, given.subject.submitter, given.subject.agents, tool]),
      couldBeGranted: couldBeGranted(event.data),
      wasMoot: false,
      didNotHappen: false,
      review: null,
    });
  }
  return [...calls.values()];
}

function couldBeGranted({ verdict, basis, charges = [] }: Judgement): boolean {
  const isOfLimit = charges.some(({ rule }) => rule === verdict.rule);
  const isOfOneRule =
    !verdict.needs && !verdict.similar && !verdict.mayReplay && !isOfLimit && basis?.opinion?.decision !== "ask";
  return verdict.decision === "ask" && isOfOneRule && !verdict.gate?.grant;
}

function wasGranted({ verdict }: RecordedCall): boolean {
  return verdict.needs?.every(({ metBy }) => metBy) ?? false;
}

/** The needs that people would have to meet. A grant that met one still does, unless its rule has changed. */
function openNeeds(verdict: Verdict, call: RecordedCall): Need[] {
  const granted = call.verdict.needs?.flatMap(({ metBy, grant }) => (metBy ? grant?.ruleVersion : [])) ?? [];
  return needsOf(verdict).filter(({ grant }) => !grant || !granted.includes(grant.ruleVersion));
}

/** Whether grants would have met all these needs, had each approval granted for as long as its rule allows. */
function tryGrants(grants: Map<string, { from: number; until: number }>, call: RecordedCall, needs: Need[]): boolean {
  const unmet = needs.filter(({ grant }) => {
    const span = grant && grants.get(digest([call.scope, grant]));
    return !span || call.at < span.from || call.at >= span.until;
  });
  const from = approvedAt(call);
  if ((call.review?.status ?? "approved") !== "approved") return unmet.length === 0;
  for (const { grant } of unmet) {
    const scope = grant && digest([call.scope, grant]);
    if (scope && (grants.get(scope)?.until ?? 0) <= call.at) grants.set(scope, { from, until: from + grant.upToMs });
  }
  return unmet.length === 0;
}

function follow(call: RecordedCall, event: EventView, at: number): void {
  const settle = (status: ApprovalStatus): void => {
    if (call.review)
      Object.assign(call.review, {
        status,
        waitedMs: status === "approved" || status === "rejected" ? at - call.review.requestedAt : null,
      });
  };
  if (event.type === "approval.requested") call.review = { status: "pending", requestedAt: at, waitedMs: null };
  else if (event.type === "approval.decided" && event.data.decision === "reject") settle("rejected");
  // Only a vote that ends the wait, or an edit, wakes a parked call; after an edit it may be parked again.
  else if (event.type === "call.woken" && call.review?.status === "pending") settle("approved");
  else if (event.type === "approval.updated" || event.type === "approval.edit_refused") settle("pending");
  else if (event.type === "approval.expired") settle("expired");
  else if (event.type === "approval.cancelled") settle("cancelled");
  else if (event.type === "effect.settled" || event.type === "effect.resolved")
    call.didNotHappen = event.data.outcome === "did_not_happen";
  else if (event.type === "call.observed" && !call.review) {
    const { observation, isError, durationMs } = event.data;
    call.wasMoot = isError
      ? observation.error.code === "rejected"
      : durationMs === undefined && Object(observation).duplicate === true;
  }
}

interface VerdictChange {
  toolCallId: string;
  tool: string;
  args: Json;
  was: VerdictKind;
  now: VerdictKind | "policy_error";
  rule: string | null;
  reason: string;
}

export interface Backtest {
  calls: number;
  changes: VerdictChange[];
  reviews: { before: number; after: number; added: number; saved: number };
  /** How many of `reviews.after` the policy's grants could save at most. Left out if none. */
  grantable?: number;
}

/** Judges recorded calls again in order. A call that would ask uses its limits, unless it was in fact refused. */
export function backtest(policy: Policy, calls: readonly RecordedCall[]): Backtest {
  const reserved = new Map<string, { at: number; units: number }[]>();
  const grants = new Map<string, { from: number; until: number }>();
  const result: Backtest = { calls: calls.length, changes: [], reviews: { before: 0, after: 0, added: 0, saved: 0 } };
  for (const call of calls.toSorted((a, b) => a.at - b.at)) {
    const used = ({ bucket, windowMs }: Charge): number => {
      const recent = (reserved.get(bucket) ?? []).filter(({ at }) => at > call.at - windowMs);
      reserved.set(bucket, recent);
      return recent.reduce((sum, { units }) => sum + units, 0);
    };
    const applied = applyPolicy(policy, call.case);
    const verdict =
      "error" in applied
        ? { decision: "policy_error" as const, rule: null, reason: applied.error }
        : withRepeatSigns(underLimits(applied.verdict, applied.charges, used), call.verdict, call.isKeyed);
    const [was, now] = [call.verdict.decision, verdict.decision];
    if (was !== now)
      result.changes.push({
        toolCallId: call.toolCallId,
        tool: call.case.tool,
        args: call.case.args,
        was,
        now,
        rule: verdict.rule,
        reason: verdict.reason,
      });
    if (call.wasMoot) continue;

    const { reviews } = result;
    const needs = verdict.decision === "ask" ? openNeeds(verdict, call) : [];
    const [asked, asks] = [was === "ask" && !wasGranted(call), needs.length > 0];
    reviews.before += Number(asked);
    reviews.after += Number(asks);
    reviews.added += Number(asks && !asked);
    reviews.saved += Number(asked && !asks);
    if (asks && tryGrants(grants, call, needs)) result.grantable = (result.grantable ?? 0) + 1;
    const runs = now === "allow" || (now === "ask" && (call.review?.status ?? "approved") === "approved");
    if (!runs || call.didNotHappen || "error" in applied) continue;
    for (const { bucket, amount } of applied.charges)
      reserved.get(bucket)?.push({ at: call.at, units: toUnits(amount) });
  }
  return result;
}

export interface RuleStats extends Record<VerdictKind | ApprovalStatus, number> {
  rule: string;
  tool: string;
  reason: string;
  /** The calls that ran on grants alone. They are not counted in `ask`. */
  granted: number;
  grantHint: GrantHint | null;
  /** The share that was approved, among the reviews that a person approved or rejected. */
  approvalRate: number | null;
  medianWaitMs: number | null;
  slowestWaitMs: number | null;
}

/** One row for each rule and tool, those that cost most reviews first. */
export function ruleStats(calls: readonly RecordedCall[]): RuleStats[] {
  // An unnamed rule is known by its position, which may be another rule's in another version of the policy.
  const identityOf = ({ verdict, case: { tool } }: RecordedCall): string =>
    JSON.stringify([verdict.rule, tool, verdict.rule.endsWith("]") && verdict.policyVersion]);
  const rows = [...Map.groupBy(calls, identityOf).values()].flatMap((group): RuleStats[] => {
    const [first] = group;
    if (!first) return [];
    const ruled = (decision: VerdictKind): number =>
      group.filter(({ verdict }) => verdict.decision === decision).length;
    const ended = (status: ApprovalStatus): number => group.filter(({ review }) => review?.status === status).length;
    const waits = group.flatMap(({ review }) => review?.waitedMs ?? []).sort((a, b) => a - b);
    const granted = group.filter(wasGranted).length;
    const [approved, rejected] = [ended("approved"), ended("rejected")];
    return [
      {
        ...{ rule: first.verdict.rule, tool: first.case.tool, reason: first.verdict.reason },
        ...{ allow: ruled("allow"), ask: ruled("ask") - granted, deny: ruled("deny") },
        ...{ approved, rejected, pending: ended("pending"), expired: ended("expired"), cancelled: ended("cancelled") },
        granted,
        grantHint: grantHintFor(group),
        approvalRate: approved + rejected === 0 ? null : approved / (approved + rejected),
        medianWaitMs: waits[Math.floor((waits.length - 1) / 2)] ?? null,
        slowestWaitMs: waits.at(-1) ?? null,
      },
    ];
  });
  return rows.sort((a, b) => b.ask - a.ask || a.rule.localeCompare(b.rule, "en"));
}
