import { digest } from "@rienda/protocol";

/** The definition of a limit or of a cost quota. */
export interface Counter {
  /** The counter's `name` if it has one, and otherwise the conditions that select its calls or tasks. */
  knownBy: unknown;
  /** How the counter groups those calls or tasks, and what it adds up. */
  measure: unknown;
  /** A hash of the conditions, the measure and the window. Renaming the counter does not change it. */
  identity: string;
  windowMs: number;
}

/**
 * An id for a counter that survives a change to its window. Counters that differ only in their windows, such as a daily
 * and a weekly one, are told apart by their rank in window length.
 */
export function lineageOf(counter: Counter, all: readonly Counter[]): string {
  const familyOf = ({ knownBy, measure }: Counter): string => digest([knownBy, measure]);
  const family = familyOf(counter);
  const members = all.filter((other) => familyOf(other) === family).sort((a, b) => b.windowMs - a.windowMs);
  return digest([family, [...new Set(members.map(({ identity }) => identity))].indexOf(counter.identity)]);
}
