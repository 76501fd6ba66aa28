import {
  type EffectRecord,
  effectiveArgsOf,
  ledgerKey,
  listFormerKey,
  memoised,
  partsOfKey,
  scopeOf,
} from "@rienda/core";
import type { ServedTool } from "../ports/tools.ts";
import { EFFECTS_PER_UPDATE, type Keyed, updateSharedKeys } from "../store/key-updates.ts";
import { type Attempt, contextOf } from "./context.ts";
import type { Source } from "./key-fences.ts";

// Runs one version of a tool's `key` on earlier effects. `rekeying.ts` says when.

export type Lost = { lost: string };
type Version = Attempt & { scope: string };

/** How often a runner hung or died on each effect. Once may be chance, but to ask for ever would stop the tool for good. */
const lossesOf = memoised((_tool: ServedTool) => new Map<string, number>());
const MAX_LOSSES = 2;

/** Lists the source's effects from this time on under the keys that they would have now. */
export async function listSince(version: Version, { tool, scopes }: Source, since: number): Promise<Lost | undefined> {
  const { adapter, records, writer } = version.worker.store;
  const visible = (effect: EffectRecord): boolean => effect.key !== null && scopes.includes(scopeOf(effect));
  for await (const page of records.pages("effects", { where: { tool }, visible, since, limit: EFFECTS_PER_UPDATE })) {
    const changed = await rekeyed(version, page);
    if ("lost" in changed) return changed;
    if (changed.length === 0) continue;
    await updateSharedKeys(adapter.tasks, writer, (shared) => {
      for (const [effect, key] of changed)
        listFormerKey(shared, { tool: version.scope, key }, ledgerKey(scopeOf(effect), effect.key));
    });
  }
  return undefined;
}

/** The effects whose key has another form than this version's, each with the text to list it under. */
async function rekeyed(version: Version, effects: EffectRecord[]): Promise<[Keyed, string][] | Lost> {
  const { snapshot, call, handle } = version;
  const changed: [Keyed, string][] = [];
  const unkeyed: Keyed[] = [];
  for (const effect of effects as Keyed[]) {
    const key = await keyNow(version, effect);
    if (typeof key === "object") return key;
    if (key === undefined) unkeyed.push(effect);
    else if (key !== effect.key) changed.push([effect, key]);
  }
  if (unkeyed.length === 0) return changed;
  // The key of the call at hand shows today's form. Old arguments often misfit a schema, though the form is the same.
  const own = await handle.keyOf?.(call.args, contextOf(snapshot.state, call.id));
  if (typeof own === "object") return own;
  const ownFrame = own && partsOfKey(own, call.args).frame;
  for (const effect of unkeyed) {
    const { ids, frame } = partsOfKey(effect.key, effectiveArgsOf(effect));
    if (ids && frame !== ownFrame) changed.push([effect, ids]);
  }
  return changed;
}

async function keyNow({ tool, handle }: Version, effect: Keyed): Promise<string | undefined | Lost> {
  const losses = lossesOf(tool).get(effect.id) ?? 0;
  if (losses >= MAX_LOSSES) return undefined;
  const { taskId, toolCallId, idempotencyKey, metadata = {} } = effect;
  const context = { taskId, toolCallId, idempotencyKey: idempotencyKey ?? "", metadata };
  const key = await handle.keyOf?.(effect.args, { ...context, approvedArgs: effectiveArgsOf(effect) });
  if (typeof key === "object") lossesOf(tool).set(effect.id, losses + 1);
  return key;
}
