import type { Span } from "@rienda/protocol";
import { toUnits } from "../verdict.ts";
import { proofOf } from "./effect.ts";
import type { Transition } from "./records.ts";

/** One call's share of one limit, which a commit reserves or releases. */
export interface Share {
  move: "reserve" | "release";
  bucket: string;
  toolCallId: string;
  units: number;
  at: number;
  windowMs: number;
  /** How long to keep the bucket if no other share follows. The default is `windowMs`. */
  keepMs?: number;
}

type Counted = Span & { amount: number; carried?: Span | Span[] };

/** An idle `carried` bucket is kept a year past its window, in case the limit's window is made longer. */
const CARRIED_FOR_MS = 366 * 86_400_000;

/** The cap on one share: larger than any limit that can be written, yet small enough to add exactly. */
export const MAX_UNITS = 2e15;

/** A share is reserved with the claim, and given back only when nothing happened. An effect in doubt keeps it. */
export function sharesOf({ event, after, effect }: Transition): Share[] {
  const shares = (move: Share["move"], charges: Counted[], toolCallId: string): Share[] =>
    charges.flatMap(({ bucket, amount, windowMs, carried = [] }) => {
      const share = { move, toolCallId, units: Math.min(toUnits(amount), MAX_UNITS), at: Date.parse(event.at) };
      const kept = [carried].flat().map((span) => ({ ...share, ...span, keepMs: span.windowMs + CARRIED_FOR_MS }));
      return [{ ...share, bucket, windowMs }, ...kept];
    });
  if (event.type === "limit.reserved") return shares("reserve", event.data.charges, event.data.toolCallId);
  // A model call has no id, so its share is named after the event.
  if (event.type === "quota.spent")
    return shares("reserve", [{ ...event.data, amount: event.data.costUsd }], `${after.id}_${event.seq}`);
  if (!effect?.charges || !("outcome" in event.data)) return [];
  if (effect.status === "failed" && !proofOf(effect)) return shares("release", effect.charges, effect.toolCallId);
  // A late result can show that a share which was given back was used after all.
  return event.type === "effect.settled" ? [] : shares("reserve", effect.charges, effect.toolCallId);
}
