// Each operation parses a call's arguments anew, so a computed default, such as a random id, would differ every time.
// Here the values that people or the policy approved are put in its place.
import { canonicalJson, type Json, type JsonObject } from "@rienda/protocol/json";
import { roundingIn } from "../long-numbers.ts";
import { isContainer, type Path, valueAt } from "../paths.ts";
import { encode } from "./encode.ts";
import type { Parse } from "./schema.ts";

export interface Arguments {
  /** What the tool's functions get. */
  value: unknown;
  /** What people and the policy see of it. */
  encoded: Json;
}

type Reading = Arguments | { problem: string };

/** An approved value, for a key that the call itself leaves out. */
interface Pin {
  path: Path;
  value: unknown;
}

export function isSame(a: unknown, b: unknown): boolean {
  return (a === undefined) === (b === undefined) && canonicalJson(a) === canonicalJson(b);
}

/** The arguments as the tool will receive them, and as near to `approved` as its schema lets them come. */
export async function readArguments(parse: Parse | undefined, raw: JsonObject, approved?: Json): Promise<Reading> {
  if (!parse) return { value: raw, encoded: encode(raw) };
  const read = async (pins: Pin[]): Promise<Reading> => {
    const parsed = await parse(withPins(raw, pins));
    if ("problem" in parsed) return parsed;
    const encoded = encode(parsed.value);
    const problem = roundingIn(raw, encoded);
    return problem ? { problem } : { value: parsed.value, encoded };
  };

  const first = await read([]);
  if ("problem" in first || approved === undefined) return first;
  let best: Arguments = first;
  const pins: Pin[] = [];
  const tried = new Set<string>();
  // A default that matched by chance in one parse may differ in the next, hence the rounds.
  for (;;) {
    const fresh = pinsFor(raw, best.value, approved).filter(({ path }) => !tried.has(JSON.stringify(path)));
    if (fresh.length === 0) return best;
    for (const { path } of fresh) tried.add(JSON.stringify(path));
    const attempt = await read([...pins, ...fresh]);
    // A pin that the schema transforms a second time would give a value that neither the tool nor anyone else chose.
    const held = fresh.filter(
      ({ path }) => "encoded" in attempt && isSame(valueAt(attempt.encoded, path), valueAt(approved, path)),
    );
    pins.push(...held);
    const next = held.length === fresh.length ? attempt : await read(pins);
    if ("encoded" in next) best = next;
  }
}

function pinsFor(raw: unknown, parsed: unknown, approved: unknown, path: Path = []): Pin[] {
  if (!isContainer(raw) || !isContainer(approved) || Array.isArray(raw) !== Array.isArray(approved)) return [];
  return Object.entries(approved).flatMap(([key, shown]) => {
    const now = valueAt(parsed, [key]);
    if (Object.hasOwn(raw, key)) return pinsFor(raw[key], now, shown, [...path, key]);
    return now !== undefined && isSame(encode(now), shown) ? [] : { path: [...path, key], value: revived(shown, now) };
  });
}

/** Dates and big integers were shown as text. The fresh default tells which they were. */
function revived(shown: unknown, like: unknown): unknown {
  if (typeof shown === "string" && like instanceof Date) return new Date(shown);
  if (typeof shown === "string" && typeof like === "bigint" && /^-?\d+$/.test(shown)) return BigInt(shown);
  if (!isContainer(shown)) return shown;
  const members = Object.entries(shown).map(([key, item]) => [key, revived(item, valueAt(like, [key]))] as const);
  return Array.isArray(shown) ? members.map(([, item]) => item) : Object.fromEntries(members);
}

/** Always a copy, because a schema may change what it is given. */
function withPins(raw: JsonObject, pins: Pin[]): JsonObject {
  const given = structuredClone(raw);
  for (const { path, value } of pins) {
    const member = { value: structuredClone(value), enumerable: true, writable: true, configurable: true };
    Object.defineProperty(valueAt(given, path.slice(0, -1)), String(path.at(-1)), member);
  }
  return given;
}
