import type { Span } from "@rienda/protocol";
import { toUnits } from "../verdict.ts";
import { proofOf } from "./effect.ts";
import type { Transition } from "./records.ts";

/** One call's part of one limit, being taken or given back. */
export interface Share {
  move: "reserve" | "release";
  bucket: string;
  toolCallId: string;
  units: number;
  at: number;
  windowMs: number;
  /** How long the bucket must stay if no other share follows. By default, for its window. */
  keepMs?: number;
}

type Counted = Span & { amount: number; carried?: Span | Span[] };

/** A carried bucket that lies idle outlasts its window by a year, in case the window is made longer meanwhile. */
const CARRIED_FOR_MS = 366 * 86_400_000;

/** Past any limit that can be written, and still exact when added up. */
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
  // A model call has no id, so its share is known by its event.
  if (event.type === "quota.spent")
    return shares("reserve", [{ ...event.data, amount: event.data.costUsd }], `${after.id}_${event.seq}`);
  if (!effect?.charges || !("outcome" in event.data)) return [];
  if (effect.status === "failed" && !proofOf(effect)) return shares("release", effect.charges, effect.toolCallId);
  // A late result can show that a share which was given back was used after all.
  return event.type === "effect.settled" ? [] : shares("reserve", effect.charges, effect.toolCallId);
}
