import type { Charge, Meter, Span } from "@rienda/protocol";
import type { Allowance } from "../controls.ts";
import { toUnits } from "../verdict.ts";
import type { Command } from "./commands.ts";

/** One limit's bucket, in units, as a decision sees it. */
interface Tally {
  windowMs: number;
  /** What was stored when it was read, and what decisions have reserved since. */
  stored: number;
  added: number;
  /** The most that may be stored when the commit lands, for those decisions to hold. `null` if none relied on it. */
  ceiling: number | null;
}

export type Tallies = ReadonlyMap<string, Tally>;

/** The buckets that each share goes into. */
function writtenSpansOf({ bucket, windowMs, carried }: Meter): Span[] {
  return [{ bucket, windowMs }, ...(carried ? [carried] : [])];
}

/** The buckets that say how much is used. */
export function spansOf(meter: Meter): Span[] {
  const { formerBucket, windowMs } = meter;
  return [...writtenSpansOf(meter), ...(formerBucket ? [{ bucket: formerBucket, windowMs }] : [])];
}

/** The units that are used, given those in each bucket. The written ones hold the same shares, so they are not added up. */
export function usedBy(meter: Meter, unitsIn: (bucket: string) => number): number {
  const written = Math.max(...writtenSpansOf(meter).map(({ bucket }) => unitsIn(bucket)));
  return written + (meter.formerBucket ? unitsIn(meter.formerBucket) : 0);
}

/** The buckets that must be read before deciding these commands, with their windows. */
export function bucketsNeeded(commands: readonly Command[], allowances: readonly Allowance[]): Map<string, number> {
  const meters = commands.flatMap((command): Meter[] => {
    if (command.type === "judge") return command.judgement.charges ?? [];
    const isModelCall = command.type === "completeStep" || command.type === "failModel" || command.type === "compact";
    return isModelCall ? allowances.flatMap(({ cost }) => cost ?? []) : [];
  });
  return new Map(meters.flatMap(spansOf).map(({ bucket, windowMs }) => [bucket, windowMs]));
}

function tallyOf(tallies: Tallies, bucket: string): Tally {
  const tally = tallies.get(bucket);
  if (!tally) throw new Error(`A decision needs the limit ${bucket}, which was not read.`);
  return tally;
}

function unitsIn(tallies: Tallies, bucket: string | undefined): number {
  if (bucket === undefined) return 0;
  const { stored, added } = tallyOf(tallies, bucket);
  return stored + added;
}

export function usedOf(tallies: Tallies, meter: Meter): number {
  return usedBy(meter, (bucket) => unitsIn(tallies, bucket));
}

/** Concurrent reservations conflict only when the limit is really at stake, not whenever they meet. */
export function withReservation(tallies: Tallies, charge: Charge): Tallies {
  const next = new Map(tallies);
  for (const { bucket } of writtenSpansOf(charge)) {
    const tally = tallyOf(tallies, bucket);
    const added = tally.added + toUnits(charge.amount);
    const room = toUnits(charge.max) - unitsIn(tallies, charge.formerBucket) - added;
    // A reservation that is past the limit was approved as such, and relies on nothing.
    const ceiling = tally.stored <= room ? Math.min(room, tally.ceiling ?? room) : tally.ceiling;
    next.set(bucket, { ...tally, added, ceiling });
  }
  return next;
}

/**
 * Money that is spent is counted whatever the sum. But of all the calls that are counted at once, exactly one must find
 * that it passes the mark, so a call that is counted below it relies on the sum staying on its side. `earlier` is the
 * tallies before this call, since two quotas can share a bucket.
 */
export function withSpend(
  tallies: Tallies,
  meter: Meter,
  { earlier, units, mark }: { earlier: Tallies; units: number; mark: number },
): Tallies {
  const next = new Map(tallies);
  const left = mark - unitsIn(earlier, meter.formerBucket);
  for (const { bucket } of writtenSpansOf(meter)) {
    const tally = tallyOf(tallies, bucket);
    const before = unitsIn(earlier, bucket);
    const own = before - tally.stored;
    const room = left - 1 - own - (before + units < left ? units : 0);
    const ceiling = before < left ? Math.min(room, tally.ceiling ?? room) : tally.ceiling;
    next.set(bucket, { ...tally, added: own + units, ceiling });
  }
  return next;
}
