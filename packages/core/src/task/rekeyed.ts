import { digest, isJsonObject, type Json, leavesOf } from "@rienda/protocol";
import { plainSpelling } from "../spelling.ts";
import type { Effect } from "./effect.ts";
import { type KeyHolder, ledgerKey, scopeOf } from "./ledger.ts";
import type { Key, Shared } from "./shared.ts";
import type { KeyedTool } from "./undo.ts";

// A deploy can change the form of a tool's keys, as from `P-1` to `purchase:P-1`. Workers then work out the key that each
// earlier effect would have now, and list under it the ledger key that the effect really holds.

function listKeyOf({ tool, key }: KeyedTool): Key<{ ledgerKeys: Key<KeyHolder>[] }> {
  return digest([tool, "rekeyed", plainSpelling(key)]);
}

/** A new form can merge very many keys into one, and a reviewer needs to see only one of their effects. */
const MAX_LISTED = 8;

export function listFormerKey(shared: Shared, now: KeyedTool, held: Key<KeyHolder>): void {
  const { ledgerKeys = [] } = shared.get(listKeyOf(now)) ?? {};
  if (ledgerKeys.length < MAX_LISTED && !ledgerKeys.includes(held))
    shared.set(listKeyOf(now), { ledgerKeys: [...ledgerKeys, held] });
}

/** Workers find effects by their first try's time, so none would notice that a later try took another key. */
export function listKeyOfEarlierTry(shared: Shared, earlier: Effect | undefined, now: KeyedTool): void {
  if (!earlier?.key || earlier.key === now.key) return;
  listFormerKey(shared, { tool: scopeOf(earlier), key: earlier.key }, ledgerKey(now.tool, now.key));
}

/** Shorter values turn up in a key by chance. */
const MIN_ID_LENGTH = 3;

/**
 * Splits a key into the arguments' values in it and the text around them. If a tool's `key` fails on an earlier effect,
 * that effect is listed under its `ids`, which a new `frame` leaves as they are.
 */
export function partsOfKey(key: string, args: Json): { ids: string | undefined; frame: string } {
  const values = (isJsonObject(args) ? leavesOf(args) : []).map(([, value]) => String(value));
  const ids = [...new Set(values.filter((value) => value.length >= MIN_ID_LENGTH && key.includes(value)))].sort();
  const frame = ids.reduce((rest, id) => rest.replace(id, "{}"), key);
  return { ids: ids.length > 0 ? JSON.stringify(ids) : undefined, frame };
}

/** The effects that would have this call's key now, and still hold the key that they had. */
export function holdersOfFormerKeys(shared: Shared, { tool, key }: KeyedTool, args: Json): string[] {
  const { ids } = partsOfKey(key, args);
  const listed = [key, ...(ids ? [ids] : [])].flatMap((key) => shared.get(listKeyOf({ tool, key }))?.ledgerKeys ?? []);
  return listed.flatMap((held) => shared.get(held)?.effectId ?? []);
}
