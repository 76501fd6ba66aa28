import {
  type Allowance,
  FORMAT,
  isGlob,
  type Limit,
  MAX_UNITS,
  matchesAny,
  mintTaskId,
  missedCharges,
  type PastCall,
  type Policy,
  pastCallOf,
  pastReadsIn,
  type Share,
  subjectOf,
  type TaskState,
  toUnits,
} from "@rienda/core";
import { allowancesUnder, compileQuotas } from "@rienda/core/quotas";
import type { Quota } from "@rienda/protocol";
import { emptyCommit } from "../commit.ts";
import { decode } from "./format.ts";
import type { Store } from "./store.ts";
import { storeTime } from "./store-time.ts";

// A limit or a cost quota counts in buckets that are named after its definition, so a new or changed one would start at
// zero. These functions first fill its buckets from the stored records.

/** On PostgreSQL a commit takes one lock for each bucket, and a server has only a few thousand. */
const RECORDS_AT_ONCE = 100;
const JOURNALS_AT_ONCE = 50;
/** A call is dated a moment before it is stored, so a count starts this long before the previous count did. */
const OVERLAP_MS = 60_000;

/** Services overwrite this in any order, so it holds only what stays true however late it is written. */
interface Progress {
  /** For each limit's identity, the time up to which calls were counted. */
  counted: Record<string, number>;
  /** While this agreement on a policy lasts, every worker applies those limits, and they miss nothing. */
  completeUnder?: string | undefined;
}

/** A limit may have missed the calls from this time on. */
interface Gap {
  limit: Limit;
  since: number;
  isNew: boolean;
}

/**
 * Counts past effects and reads towards the limits that have missed them. A worker does this before it applies a policy.
 * Other workers may go on under the old policy, so it is done once more when all have the new one (`agreementId`).
 */
export async function recountLimits(store: Store, policy: Policy, env: string, agreementId?: string): Promise<void> {
  if (policy.limits.length === 0) return;
  const { adapter, controls } = store;
  const [stored, now] = await Promise.all([adapter.documents.get("counted-limits", ""), storeTime(adapter)]);
  const before: Progress = stored ? decode<Progress>(stored, "The counted limits") : { counted: {} };
  const agreement = await controls.agreement();
  const isComplete = agreement !== undefined && agreement.id === before.completeUnder;
  if (isComplete && agreement.version === policy.version) return;

  const gaps = policy.limits.flatMap((limit): Gap[] => {
    const through = before.counted[limit.identity];
    if (isComplete && through !== undefined) return [];
    return [
      { limit, since: Math.max(now - limit.windowMs, (through ?? 0) - OVERLAP_MS, 0), isNew: through === undefined },
    ];
  });
  const count = (calls: PastCall[], { limit, since, isNew }: Gap): Promise<void> => {
    // A limit that was in force has judged these calls on their true values, so a mask is no reason to count one.
    const read = (call: PastCall): PastCall => (isNew ? call : { ...call, unmasked: call });
    const sharesOf = (call: PastCall): Share[] =>
      missedCharges(policy, limit, read(call), env).map(({ bucket, windowMs, amount }) =>
        reservation({ bucket, windowMs, toolCallId: call.toolCallId, at: call.now }, toUnits(amount)),
      );
    return reserve(store, calls.filter((call) => call.now >= since).flatMap(sharesOf));
  };
  for (const gap of gaps) for await (const calls of effectsIn(store, gap)) await count(calls, gap);
  for await (const calls of readsIn(store, gaps)) for (const gap of gaps) await count(calls, gap);
  const counted = Object.fromEntries(policy.limits.map(({ identity }) => [identity, now]));
  const text = JSON.stringify({ format: FORMAT, counted, completeUnder: agreementId });
  await adapter.documents.write([{ kind: "counted-limits", id: "", text }]);
}

async function* effectsIn({ records }: Store, { limit, since }: Gap): AsyncGenerator<PastCall[]> {
  for (const tool of limit.tool.some(isGlob) ? [undefined] : limit.tool)
    for await (const page of records.pages("effects", { where: { tool }, since, limit: RECORDS_AT_ONCE }))
      yield page.flatMap((effect) => pastCallOf(effect) ?? []);
}

/** No index finds reads, so this goes through all tasks. It does so only for limits that may be on a read. */
async function* readsIn({ catalog, records, tasks }: Store, gaps: Gap[]): AsyncGenerator<PastCall[]> {
  if (gaps.length === 0) return;
  const { tools } = await catalog.tools();
  const reads = [...tools.values()].filter(({ effect }) => effect === "read");
  const earliest = (isWanted: (pattern: string) => boolean): number =>
    Math.min(...gaps.filter(({ limit }) => limit.tool.some(isWanted)).map(({ since }) => since));
  const ofTools = earliest((pattern) => reads.some(({ name }) => matchesAny([pattern], name)));
  // A guarded function is in no catalog, so any name or glob that is not a tool's may stand for one.
  const ofGuarded = earliest((pattern) => !tools.has(pattern));
  if (Math.min(ofTools, ofGuarded) === Number.POSITIVE_INFINITY) return;
  const visible = ({ guarded, changedAt }: TaskState): boolean => changedAt >= (guarded ? ofGuarded : ofTools);
  for await (const page of records.pages("tasks", { where: {}, visible, limit: JOURNALS_AT_ONCE })) {
    const found = page.map(async (task) => pastReadsIn((await tasks.journal(task.id)).events, subjectOf(task)));
    const calls = (await Promise.all(found)).flat();
    for (let start = 0; start < calls.length; start += RECORDS_AT_ONCE)
      yield calls.slice(start, start + RECORDS_AT_ONCE);
  }
}

/** Counts the stored tasks towards the cost quotas that are not yet in force. A task's whole cost is dated at its last event. */
export async function recountQuotas(store: Store, quotas: Quota[]): Promise<void> {
  const { adapter, controls, records, quotaUse } = store;
  const [inForce, now] = await Promise.all([controls.quotas(), storeTime(adapter)]);
  const costingIn = (all: Quota[]): Set<string> =>
    new Set(
      all.flatMap((quota) => (quota.costUsd === undefined ? [] : allowancesUnder(quota, all)(null, now).identity)),
    );
  const fresh = costingIn(quotas).difference(costingIn(inForce));
  if (fresh.size === 0) return;
  const allowancesOf = compileQuotas(quotas);
  const isFresh = ({ identity }: Allowance): boolean => fresh.has(identity);
  // A quota that is put back still has units in its buckets. They stand for the oldest tasks, which are not counted again.
  const credits = new Map<string, number>();
  for await (const page of records.pages("tasks", { where: {}, order: "oldest", limit: RECORDS_AT_ONCE })) {
    const shares: Share[] = [];
    for (const task of page.filter(({ usage }) => usage.costUsd > 0)) {
      const allowances = allowancesOf(subjectOf(task), now).filter(isFresh);
      const costs = new Map(allowances.flatMap(({ cost }) => (cost ? [[cost.bucket, cost] as const] : [])));
      for (const { bucket, windowMs, carried } of costs.values()) {
        // For a calendar period, only `carried` says when the period began.
        if (task.changedAt <= now - (carried?.windowMs ?? windowMs)) continue;
        const limits = [{ bucket, since: now - windowMs }];
        const credit = credits.get(bucket) ?? (await adapter.tasks.look({ limits })).used[0] ?? 0;
        const units = toUnits(task.usage.costUsd) - credit;
        credits.set(bucket, Math.max(0, -units));
        if (units > 0) shares.push(reservation({ bucket, windowMs, toolCallId: task.id, at: task.changedAt }, units));
        quotaUse.list(task.id, allowances, now);
      }
    }
    await reserve(store, shares);
  }
}

function reservation(share: Omit<Share, "move" | "units">, units: number): Share {
  return { ...share, move: "reserve", units: Math.min(units, MAX_UNITS) };
}

/** A share that is reserved twice counts once, so several services may count at the same time. */
async function reserve({ writer }: Store, shares: Share[]): Promise<void> {
  while (shares.length > 0 && !(await writer.commit({ ...emptyCommit(mintTaskId()), shares }, writer.era)));
}
