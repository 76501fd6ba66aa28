import { addOwnerToHolder, listSpelling, type Shared, scopeOf } from "@rienda/core";
import type { Writer } from "../history/writer.ts";
import type { Adapter } from "../ports/adapter.ts";
import { EFFECTS_PER_UPDATE, type Keyed, updateSharedKeys } from "./key-updates.ts";
import { storedPages } from "./stored-pages.ts";

/**
 * Formats 1 and 2 kept each key only under a hash of its exact spelling. This lists the spellings that the ledger still
 * has, so that a similar key finds them, and adds whose result each key holds. Several services can run it at once.
 */
export async function upgradeStoredKeys({ records, tasks }: Adapter, writer: Writer): Promise<void> {
  for await (const page of storedPages(records, "effects", EFFECTS_PER_UPDATE)) {
    const keyed = page.filter((effect): effect is Keyed => effect.key !== null);
    if (keyed.length > 0) await updateSharedKeys(tasks, writer, (shared) => upgradeKeysOf(shared, keyed));
  }
}

function upgradeKeysOf(shared: Shared, effects: Keyed[]): void {
  for (const effect of effects) {
    listSpelling(shared, { tool: scopeOf(effect), key: effect.key });
    // The `owner` of an undo is whoever asked for it, which does not say whose result it is.
    if (!effect.undoes) addOwnerToHolder(shared, effect, effect.owner);
  }
}
