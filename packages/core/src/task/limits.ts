import type { Charge, Meter, Span } from "@rienda/protocol";
import { toUnits } from "../verdict.ts";
import type { Shared } from "./shared.ts";

/** The buckets that each share goes into. */
function writtenSpansOf({ bucket, windowMs, carried }: Meter): Span[] {
  return [{ bucket, windowMs }, ...(carried ? [carried] : [])];
}

/** The buckets that are read to find how much is used. */
export function spansOf(meter: Meter): Span[] {
  const { formerBucket, windowMs } = meter;
  return [...writtenSpansOf(meter), ...(formerBucket ? [{ bucket: formerBucket, windowMs }] : [])];
}

/** The units that a meter has used. Its written buckets hold the same shares, so only the largest counts. */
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

/** Reserves a charge. The commit relies on a ceiling, not an exact sum, so races conflict only near the limit. */
export function reserve(shared: Shared, charge: Charge): void {
  for (const span of writtenSpansOf(charge)) {
    const tally = shared.tally(span);
    tally.added += toUnits(charge.amount);
    const room = toUnits(charge.max) - formerUnits(charge, unitsReader(shared)) - tally.added;
    // A reservation that already exceeds the limit was approved as such, and needs no ceiling.
    if (tally.stored <= room) tally.ceiling = Math.min(room, tally.ceiling ?? room);
  }
}

/**
 * Counts one model call under these quotas, each of which warns at its `mark`. Of several concurrent calls, exactly one
 * must see that it crosses the mark. So a call that finds the sum below the mark sets a ceiling, and is decided again
 * if other calls change which side of the mark it ends on.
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
