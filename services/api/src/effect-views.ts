import { type Aftermath, conflictOf, type EffectRecord, effectView, originalToolOf, seesEffect } from "@rienda/core";
import { aftermathsOf, pendingUndoOf } from "@rienda/engine";
import { type CatalogTool, wasCut } from "@rienda/protocol";
import type { EffectView } from "@rienda/protocol/api";
import type { Api } from "./context.ts";
import { notFound } from "./http/problems.ts";
import type { Handling } from "./http/route.ts";

export type NamedEffect = Pick<Handling<unknown, unknown>, "api" | "caller" | "id">;

export async function findEffect({ api, caller, id }: NamedEffect): Promise<EffectRecord> {
  const effect = await api.store.records.get("effects", id);
  if (!effect || !seesEffect(caller, effect)) throw notFound("effect", id);
  return effect;
}

type Obstacle = [cause: string, remedy: string];

/** Only an effect that is known to have happened can be taken back, or have its key freed. */
export function obstacleToTakingBack(effect: EffectRecord): Obstacle | undefined {
  const { id, status } = effect;
  if (conflictOf(effect))
    return [`Effect ${id} has a conflict.`, "Check the outside system, and resolve it first. It is in the inbox."];
  if (status === "failed") return [`Effect ${id} did not happen.`, "There is nothing to take back."];
  if (status !== "done") return [`Effect ${id} is not done yet.`, "Wait for it to end, or resolve its doubt first."];
  return undefined;
}

/** Why the effect cannot be undone, and what to do instead. */
export function obstacleToUndo(
  effect: EffectRecord,
  { undoneBy, keyFreed }: Aftermath,
  tool: CatalogTool | undefined,
): Obstacle | undefined {
  const { id, erased, undoes } = effect;
  const obstacle = obstacleToTakingBack(effect);
  if (obstacle) return obstacle;
  if (undoneBy) return [`Effect ${id} has been undone by ${undoneBy}.`, "To let it run again, free its key."];
  if (keyFreed)
    return [`Effect ${id} was reversed outside Rienda, and its key was freed.`, "An undo would take it back twice."];
  if (erased) return [`The arguments of effect ${id} have been erased.`, "Reverse it by hand."];
  if (wasCut(effect.result))
    return [`The result of effect ${id} was cut to size, so its undo would not get it.`, "Reverse it by hand."];
  if (undoes || (!tool && originalToolOf(effect.tool) !== effect.tool))
    return [`Effect ${id} itself takes another back.`, "To do that one again, call its tool."];
  return tool?.hasUndo ? undefined : [`The tool ${effect.tool} has no undo.`, "Give it one, or reverse it by hand."];
}

export async function effectViews({ store }: Api, effects: EffectRecord[]): Promise<EffectView[]> {
  const [aftermaths, { tools }] = await Promise.all([
    aftermathsOf(store.adapter.tasks, effects),
    store.catalog.tools(),
  ]);
  return effects.map((effect, index) => {
    const view = effectView(effect, aftermaths[index]);
    return { ...view, isUndoable: !obstacleToUndo(effect, view, tools.get(effect.tool)) };
  });
}

export async function viewOfEffect(api: Api, effect: EffectRecord): Promise<EffectView> {
  return (await effectViews(api, [effect]))[0] as EffectView;
}

export async function viewWithPendingUndo(api: Api, effect: EffectRecord): Promise<EffectView> {
  const view = await viewOfEffect(api, effect);
  const undo = view.isUndoable && (await pendingUndoOf(api.store, effect));
  return undo ? { ...view, pendingUndo: { taskId: undo.id, by: undo.owner } } : view;
}
