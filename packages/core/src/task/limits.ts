import type { Charge, Meter, Span } from "@rienda/protocol";
import { toUnits } from "../verdict.ts";
import type { Shared } from "./shared.ts";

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
export function usedBy(meter: Meter, unitsIn: (span: Span) => number): number {
  return Math.max(...writtenSpansOf(meter).map(unitsIn)) + formerUnits(meter, unitsIn);
}

function formerUnits({ formerBucket, windowMs }: Meter, unitsIn: (span: Span) => number): number {
  return formerBucket ? unitsIn({ bucket: formerBucket, windowMs }) : 0;
}

function unitsReader(shared: Shared): (span: Span) => number {
  return (span) => shared.tally(span).stored + shared.tally(span).added;
}

export function usedOf(shared: Shared, meter: Meter): number {
  return usedBy(meter, unitsReader(shared));
}

/** Two reservations that meet conflict only if the limit is at stake, because each relies on a ceiling and not on a sum. */
export function reserve(shared: Shared, charge: Charge): void {
  for (const span of writtenSpansOf(charge)) {
    const tally = shared.tally(span);
    tally.added += toUnits(charge.amount);
    const room = toUnits(charge.max) - formerUnits(charge, unitsReader(shared)) - tally.added;
    // A reservation that is past the limit was approved as such, and relies on nothing.
    if (tally.stored <= room) tally.ceiling = Math.min(room, tally.ceiling ?? room);
  }
}

/**
 * Counts one model call under these quotas, each of which warns at its `mark`. The money is counted whatever the sum.
 * But of all the calls that are counted at once, exactly one must find that it passes the mark. So a call that is
 * counted below the mark relies on the sum staying on the same side of it.
 */
export function countSpending(shared: Shared, quotas: (Meter & { mark: number })[], units: number): void {
  for (const quota of quotas) {
    const left = quota.mark - formerUnits(quota, unitsReader(shared));
    for (const span of writtenSpansOf(quota)) {
      const tally = shared.tally(span);
      const before = tally.stored + tally.added;
      const room = left - 1 - tally.added - (before + units < left ? units : 0);
      if (before < left) tally.ceiling = Math.min(room, tally.ceiling ?? room);
    }
  }
  // Two quotas can share a bucket, which counts the call once.
  for (const tally of new Set(quotas.flatMap(writtenSpansOf).map((span) => shared.tally(span)))) tally.added += units;
}
