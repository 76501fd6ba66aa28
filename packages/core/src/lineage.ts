import { digest } from "@rienda/protocol";

/** A limit, or a quota on cost, as it is written. */
export interface Counter {
  /** Its `name` if it has one, and otherwise all that says which calls or tasks it counts. */
  knownBy: unknown;
  /** How it splits them and adds them up. */
  measure: unknown;
  /** Changes with any of that but the name, and with the window. */
  identity: string;
  windowMs: number;
}

/**
 * Names one of these counters in a way that outlasts a change of its window. Those that differ in nothing else, such as one for
 * a day and one for a week, are told apart by their order of length.
 */
export function lineageOf(counter: Counter, all: readonly Counter[]): string {
  const familyOf = ({ knownBy, measure }: Counter): string => digest([knownBy, measure]);
  const family = familyOf(counter);
  const members = all.filter((other) => familyOf(other) === family).sort((a, b) => b.windowMs - a.windowMs);
  return digest([family, [...new Set(members.map(({ identity }) => identity))].indexOf(counter.identity)]);
}
