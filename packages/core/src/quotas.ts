import { digest, formatDuration, iso, type Json, type JsonObject, type Quota } from "@rienda/protocol";
import { agentsHolding, type RecordSubject } from "./call/subject.ts";
import { compileCondition, compileExpression, isMissingField } from "./cel.ts";
import type { Allowance } from "./controls.ts";
import { type Counter, lineageOf } from "./lineage.ts";
import { plainSpelling } from "./spelling.ts";

export const QUOTA_VARIABLES = ["owner", "agent", "metadata"] as const;

type Variables = { owner: string; agent: string | null; metadata: JsonObject };

const DAY_MS = 86_400_000;

/** Each calendar day or month has its own bucket, which is kept a little longer than the period lasts. */
const PERIODS = {
  day: { digits: "2000-01-01".length, windowMs: 2 * DAY_MS, period: "today (UTC)" },
  month: { digits: "2000-01".length, windowMs: 32 * DAY_MS, period: "this month (UTC)" },
};

function counterOf({ name, when, per, window }: Quota): Counter {
  return {
    // An unnamed quota is called after its position, such as `quotas[0]`, which changes when quotas are reordered.
    knownBy: /^quotas\[\d+\]$/.test(name) ? [when] : name,
    measure: ["quota", per],
    identity: digest(["quota", when, per, window]),
    windowMs: typeof window === "string" ? PERIODS[window].windowMs : (window ?? 0),
  };
}

/** Gives what one of these quotas allows the tasks that have a value of its `per`. */
export function allowancesUnder(quota: Quota, all: readonly Quota[]): (per: string | null, now: number) => Allowance {
  const { name, running, costUsd: maxUsd, window } = quota;
  const counter = counterOf(quota);
  const { identity, windowMs } = counter;
  const lineage = lineageOf(counter, all.map(counterOf));
  return (per, now) => {
    const plain = per && plainSpelling(per);
    const line = digest(["places", quota.when, quota.per, plain]);
    const allowance = {
      quota: name,
      identity,
      lineage,
      per,
      ...(running !== undefined && { running: { line, places: running } }),
    };
    if (maxUsd === undefined || window === undefined) return allowance;
    const isRolling = typeof window === "number";
    const date = isRolling ? "" : iso(now).slice(0, PERIODS[window].digits);
    const cost = {
      bucket: digest([identity, plain, date]),
      windowMs,
      // The `carried` bucket spans calendar periods, so only its shares since the start of this period count.
      carried: { bucket: digest([lineage, plain]), windowMs: isRolling ? windowMs : now - Date.parse(date) + 1 },
      ...(per !== plain && { formerBucket: digest([identity, per, date]) }),
      maxUsd,
      period: isRolling ? `in the last ${formatDuration(window)}` : PERIODS[window].period,
    };
    return { ...allowance, cost };
  };
}

/** A quota skips a task that lacks a field which `when` reads. After any other error, the quota applies. */
function applies(when: ((variables: Variables) => boolean) | undefined, variables: Variables): boolean {
  try {
    return when?.(variables) ?? true;
  } catch (error) {
    return !isMissingField(error);
  }
}

/** Tasks for which `per` gives nothing share one allowance, so that leaving a field out escapes no quota. */
function perValue(
  per: ((variables: Record<string, Json>) => unknown) | undefined,
  variables: Variables,
): string | null {
  try {
    const value = per?.(variables);
    return ["string", "number", "bigint", "boolean"].includes(typeof value) ? String(value) : null;
  } catch {
    return null;
  }
}

/**
 * The store may hold a quota that an earlier release could compile and this one cannot. Until a corrected project
 * replaces that quota, its `when` matches every task, and its `per` gives them all one allowance.
 */
function ifItCompiles<Compiled>(
  compile: (source: string, variables: readonly string[]) => Compiled,
  source: string | undefined,
): Compiled | undefined {
  try {
    return source === undefined ? undefined : compile(source, QUOTA_VARIABLES);
  } catch {
    return undefined;
  }
}

/**
 * Gives a task's allowances. All tasks take their places in this one order, so they cannot deadlock. Narrow quotas come
 * first: otherwise one owner's backlog would fill the line of a quota that everyone shares.
 */
export function compileQuotas(quotas: readonly Quota[]): (subject: RecordSubject, now: number) => Allowance[] {
  const places = ({ running = Number.MAX_SAFE_INTEGER }: Quota): number => running;
  const compiled = quotas
    .toSorted((a, b) => places(a) - places(b))
    .map((quota) => ({
      allowanceOf: allowancesUnder(quota, quotas),
      when: ifItCompiles(compileCondition, quota.when),
      per: ifItCompiles(compileExpression, quota.per),
    }));
  return (subject, now) => {
    const { owner, metadata } = subject;
    const cases = agentsHolding(subject).map((agent) => ({ owner, agent, metadata }));
    return compiled.flatMap(({ allowanceOf, when, per }) => {
      const values = cases.filter((variables) => applies(when, variables)).map((variables) => perValue(per, variables));
      // With `per: agent`, a sub-agent's task has several values. Sorting gives every task the same order.
      const bySpelling = new Map(values.map((value) => [value && plainSpelling(value), value]));
      return [...bySpelling.keys()].sort().map((plain) => allowanceOf(bySpelling.get(plain) ?? null, now));
    });
  };
}
