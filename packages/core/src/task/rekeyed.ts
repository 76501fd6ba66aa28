import { digest } from "@rienda/protocol";
import { plainSpelling } from "../spelling.ts";
import type { KeyHolder } from "./ledger.ts";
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

/** The effects that would have this key now, and still hold the key that they had. */
export function holdersOfFormerKeys(shared: Shared, keyed: KeyedTool): string[] {
  return (shared.get(listKeyOf(keyed))?.ledgerKeys ?? []).flatMap((key) => shared.get(key)?.effectId ?? []);
}
