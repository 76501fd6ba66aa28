import { digest } from "@rienda/protocol";
import { plainSpelling } from "../spelling.ts";
import { ledgerKey } from "./ledger.ts";
import type { Key, Shared } from "./shared.ts";
import type { KeyedTool } from "./undo.ts";

// `P-1` and `p-1 ` are two keys, but most likely one purchase. A key in plain spelling is looked up directly. The other
// spellings in use are listed under one shared key, which is a condition of a claim on any of them. So of two calls
// that race, the second always sees the first.

/** `key` is a ledger key, and so a hash. The list holds no text and no result, which leaves nothing to erase. */
type Spelling = { key: string; effectId: string; expiresAt: number | null };

type Spellings = { spellings: Spelling[]; expiresAt: number | null };

function listKeyOf({ tool, key }: KeyedTool): Key<Spellings> {
  return digest([tool, "spellings", plainSpelling(key)]);
}

function othersListed(shared: Shared, keyed: KeyedTool): Spelling[] {
  const own = ledgerKey(keyed.tool, keyed.key);
  const listed = shared.get(listKeyOf(keyed))?.spellings ?? [];
  return listed.filter(({ key, expiresAt }) => key !== own && (expiresAt === null || shared.now < expiresAt));
}

/** The effects that hold this key in another spelling. */
export function holdersOfOtherSpellings(shared: Shared, keyed: KeyedTool): string[] {
  const plain = plainSpelling(keyed.key);
  const ofPlain = plain === keyed.key ? null : shared.get(ledgerKey(keyed.tool, plain));
  return [...(ofPlain ? [ofPlain] : []), ...othersListed(shared, keyed)].map(({ effectId }) => effectId);
}

/** Updates the list of spellings with this key's holder. The list expires with the last key in it. */
export function listSpelling(shared: Shared, keyed: KeyedTool): void {
  if (plainSpelling(keyed.key) === keyed.key) return;
  const key = ledgerKey(keyed.tool, keyed.key);
  const holder = shared.get(key);
  const own = holder ? [{ key, effectId: holder.effectId, expiresAt: holder.expiresAt }] : [];
  const spellings = [...othersListed(shared, keyed), ...own].sort((a, b) => (a.effectId < b.effectId ? -1 : 1));
  const lastExpiry = Math.max(...spellings.map(({ expiresAt }) => expiresAt ?? Number.POSITIVE_INFINITY));
  const list = spellings.length > 0 ? { spellings, expiresAt: Number.isFinite(lastExpiry) ? lastExpiry : null } : null;
  if (digest(list) !== digest(shared.get(listKeyOf(keyed)))) shared.set(listKeyOf(keyed), list);
}
