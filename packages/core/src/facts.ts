import { type Change, changesBetween, type Json, leavesOf } from "@rienda/protocol";
import { matchesGlob } from "./glob.ts";

/** The facts that a tool looked up. `lookupTimes` are the paths whose value is just the time of the lookup. */
export interface LookedUp {
  facts: Json;
  lookupTimes?: string[] | undefined;
}

const CLOCK_TIME = /\d:\d\d:\d\d/;
const LONGEST_TIME_TEXT = 100;
/** Unix times count seconds, milliseconds, microseconds or nanoseconds. */
const MS_PER_UNIT = [1000, 1, 1e-3, 1e-6];

function timesMeantBy(value: Json): number[] {
  if (typeof value === "number") return MS_PER_UNIT.map((ms) => value * ms);
  if (typeof value !== "string" || value.length > LONGEST_TIME_TEXT) return [];
  // A time that names no zone is local or UTC.
  return CLOCK_TIME.test(value) ? [Date.parse(value), Date.parse(`${value}Z`)] : timesMeantBy(Number(value));
}

/** The paths of the facts whose value is a moment of the lookup itself, to the millisecond or to the whole second. */
export function lookupTimesIn(facts: Json, startedAt: number, endedAt: number): string[] {
  const isDuring = (time: number): boolean =>
    time % 1000 === 0 ? time > startedAt - 1000 && time <= endedAt + 500 : time >= startedAt && time < endedAt + 1;
  return leavesOf(facts).flatMap(([path, value]) => (timesMeantBy(value).some(isDuring) ? path : []));
}

/** The changes that people must see before the call may run. A drifting path covers everything inside it. */
export function changedFacts(seen: LookedUp, fresh: LookedUp, drifting: readonly string[] = []): Change[] {
  const mayDrift = (path: string): boolean =>
    drifting.some((pattern) => matchesGlob(pattern, path) || matchesGlob(`${pattern}.*`, path));
  const isLookupTime = (path: string): boolean => [seen, fresh].every(({ lookupTimes }) => lookupTimes?.includes(path));
  return changesBetween(seen.facts, fresh.facts).filter(({ path }) => !mayDrift(path) && !isLookupTime(path));
}
