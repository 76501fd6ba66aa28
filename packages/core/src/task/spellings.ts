import { digest } from "@rienda/protocol";
import { plainSpelling } from "../spelling.ts";
import { type Holders, holderOf, type KeyHolder, ledgerKey } from "./ledger.ts";
import type { KeyedTool } from "./undo.ts";

// `P-1` and `p-1 ` are two keys, but most likely one purchase. The key in plain spelling is found under its own name.
// Every other spelling that is held is listed under one more key, which a claim of any of them has as a condition. So
// of two calls that race, the second always sees the first.

/** `key` is a ledger key, and so a hash. The list holds no text and no result, which leaves nothing to erase. */
type Spelling = { key: string; effectId: string; expiresAt: number | null };

function listKeyOf({ tool, key }: KeyedTool): string {
  return digest([tool, "spellings", plainSpelling(key)]);
}

/** The ledger keys that say who holds this key, in any spelling. */
export function keysOfSpellings(keyed: KeyedTool): string[] {
  const { tool, key } = keyed;
  return [ledgerKey(tool, key), ledgerKey(tool, plainSpelling(key)), listKeyOf(keyed)];
}

function othersListed(holders: Holders, keyed: KeyedTool, now: number): Spelling[] {
  const listed = (holderOf(holders, listKeyOf(keyed), now)?.result ?? []) as Spelling[];
  const own = ledgerKey(keyed.tool, keyed.key);
  return listed.filter(({ key, expiresAt }) => key !== own && (expiresAt === null || now < expiresAt));
}

/** The effects that hold this key in another spelling. */
export function holdersOfOtherSpellings(holders: Holders, keyed: KeyedTool, now: number): string[] {
  const plain = plainSpelling(keyed.key);
  const ofPlain = plain === keyed.key ? null : holderOf(holders, ledgerKey(keyed.tool, plain), now);
  return [...(ofPlain ? [ofPlain] : []), ...othersListed(holders, keyed, now)].map(({ effectId }) => effectId);
}

/** The holders once the list says who holds this key now. The list expires with the last key in it. */
export function withSpellingListed(holders: Holders, keyed: KeyedTool, now: number): Holders {
  if (plainSpelling(keyed.key) === keyed.key) return holders;
  const key = ledgerKey(keyed.tool, keyed.key);
  const holder = holderOf(holders, key, now);
  const own = holder ? [{ key, effectId: holder.effectId, expiresAt: holder.expiresAt }] : [];
  const listed = [...othersListed(holders, keyed, now), ...own].sort((a, b) => (a.effectId < b.effectId ? -1 : 1));
  const lastExpiry = Math.max(...listed.map(({ expiresAt }) => expiresAt ?? Number.POSITIVE_INFINITY));
  const expiresAt = Number.isFinite(lastExpiry) ? lastExpiry : null;
  const list: KeyHolder | null = listed.length > 0 ? { effectId: "", status: "done", result: listed, expiresAt } : null;
  const listKey = listKeyOf(keyed);
  return digest(list) === digest(holderOf(holders, listKey, now)) ? holders : new Map(holders).set(listKey, list);
}
