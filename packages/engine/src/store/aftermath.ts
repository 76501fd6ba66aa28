import { type Aftermath, type EffectRecord, type KeyHolder, keyFreeingOf, ledgerKey, undoOf } from "@rienda/core";
import type { TaskPort } from "../ports/tasks.ts";

/**
 * Whether each effect was undone or had its key freed. This is read from the keys of the undo and of the freeing, so
 * that no task ever has to write to another task's record.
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
    // An erased holder has no result, so `by` and `note` may be missing.
    const { by = null, note = null } = Object(freeing?.result) as { by?: string; note?: string };
    return { undoneBy: undo?.effectId ?? null, keyFreed: freeing ? { effectId: freeing.effectId, by, note } : null };
  });
}
