import { type Aftermath, type EffectRecord, type KeyHolder, keyFreeingOf, ledgerKey, undoOf } from "@rienda/core";
import type { TaskPort } from "../ports/tasks.ts";

/**
 * What took each of these effects back. That is read from the keys which only an undo or a freeing of it can hold, so
 * that no task ever has to write to another's record.
 */
export async function aftermathsOf(tasks: TaskPort, effects: EffectRecord[]): Promise<Aftermath[]> {
  const keysOf = (effect: EffectRecord): string[] =>
    [undoOf(effect), keyFreeingOf(effect)].map(({ tool, key }) => ledgerKey(tool, key));
  const keys = effects.map((effect) => (effect.status === "done" || effect.conflicts.length > 0 ? keysOf(effect) : []));
  const holders = keys.flat().length > 0 ? (await tasks.look({ keys: keys.flat() })).sharedKeys : undefined;
  const ifDone = (holder: KeyHolder | null | undefined): KeyHolder | null =>
    holder?.status === "done" ? holder : null;
  return keys.map((pair) => {
    const [undo, freeing] = pair.map((key) => ifDone(holders?.get(key)));
    // An erasure leaves a holder no result.
    const { by = null, note = null } = Object(freeing?.result) as { by?: string; note?: string };
    return { undoneBy: undo?.effectId ?? null, keyFreed: freeing ? { effectId: freeing.effectId, by, note } : null };
  });
}
