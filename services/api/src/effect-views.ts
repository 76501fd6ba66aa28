import { type EffectRecord, effectView, originalToolOf } from "@rienda/core";
import { aftermathsOf } from "@rienda/engine";
import type { CatalogTool } from "@rienda/protocol";
import type { EffectView } from "@rienda/protocol/api";
import { seesEffect } from "./access/reach.ts";
import type { Api } from "./context.ts";
import { notFound } from "./http/problems.ts";
import type { Handling } from "./http/route.ts";

export type NamedEffect = Pick<Handling<unknown, unknown>, "api" | "caller" | "id">;

export async function findEffect({ api, caller, id }: NamedEffect): Promise<EffectRecord> {
  const effect = await api.store.records.get("effects", id);
  if (!effect || !seesEffect(caller, effect)) throw notFound("effect", id);
  return effect;
}

/** Why the effect cannot be undone, and what to do instead. */
export function obstacleToUndo(effect: EffectRecord, tool: CatalogTool | undefined): [string, string] | undefined {
  const { id, status, erased, undoes } = effect;
  if (status === "failed") return [`Effect ${id} did not happen.`, "There is nothing to undo."];
  if (status !== "done") return [`Effect ${id} is not done yet.`, "Wait for it to end, or resolve its doubt first."];
  if (erased) return [`The arguments of effect ${id} have been erased.`, "Reverse it by hand."];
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
    return { ...view, isUndoable: view.undoneBy === null && !obstacleToUndo(effect, tools.get(effect.tool)) };
  });
}

export async function viewOfEffect(api: Api, effect: EffectRecord): Promise<EffectView> {
  return (await effectViews(api, [effect]))[0] as EffectView;
}
