import { adopterIdOf, callbackIdsOf, type EffectRecord, type TaskState } from "@rienda/core";
import type { Store } from "@rienda/engine";

// A deleted task's effect can be changed by a late callback, and removed by retention or an erasure, and no commit's
// condition covers both. So a remover first leaves a mark and then looks for an adopter, while a callback first creates
// its adopter and then looks for the mark. Whatever their timing, at least one sees the other and gives way.

/** Far longer than a removal takes. */
const MARKED_FOR_MS = 60_000;

async function adoptersOf({ records }: Store, effects: EffectRecord[]): Promise<Map<string, string>> {
  const found = await Promise.all(effects.map((effect) => records.get("tasks", adopterIdOf(effect))));
  return new Map(found.flatMap((task) => (task?.adopts ? [[task.adopts.effectId, task.id]] : [])));
}

/** Call it before removing effects of deleted tasks. Gives the adopters of those that must stay, by the effect's id. */
export async function announceRemoval(store: Store, effects: EffectRecord[]): Promise<Map<string, string>> {
  const exposed = effects.filter((effect) => callbackIdsOf(effect).length > 0);
  const held = await adoptersOf(store, exposed);
  const free = exposed.filter(({ id }) => !held.has(id));
  if (free.length === 0) return held;
  await store.adapter.documents.write(free.map(({ id }) => ({ kind: "removal", id, text: "", forMs: MARKED_FOR_MS })));
  return new Map([...held, ...(await adoptersOf(store, free))]);
}

/** Call it once the effect's adopter is stored. If that must give way, it is deleted, since it has the effect's metadata. */
export async function givesWayToRemoval({ adapter }: Store, adopter: TaskState, effectId: string): Promise<boolean> {
  if ((await adapter.documents.get("removal", effectId)) === undefined) return false;
  const records = { approvals: [], questions: [], effects: [] };
  if (adopter.effects.length === 0)
    await adapter.tasks.delete({ taskId: adopter.id, state: adopter, records, keep: [], holders: [] });
  return true;
}
