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
import type { Query } from "../store/records.ts";
import { type Attempt, contextOf } from "./context.ts";

// Runs one version of a tool's `key` on earlier effects. `rekeying.ts` says when.

export type Lost = { lost: string };
/** `names` are those of every tool that has had this tool's scope. Tools that share their keys change them together. */
export type Version = Attempt & { keyVersion: string; scope: string; names: string[] };

/** The effects on which `key` has hung or killed its runner. To ask about one again would stop the tool for good. */
const fatalTo = memoised((_tool: ServedTool) => new Set<string>());

function queriesOf({ call, scope, names }: Version): Query<EffectRecord>[] {
  const visible = (effect: EffectRecord): boolean =>
    effect.key !== null && (effect.tool === call.tool || scopeOf(effect) === scope);
  return names.map((tool) => ({ where: { tool }, visible, limit: EFFECTS_PER_UPDATE }));
}

/** Whether this version gives another key to any of the newest effects. */
export async function hasNewForm(version: Version): Promise<boolean | Lost> {
  const pages = await Promise.all(
    queriesOf(version).map((query) => version.worker.store.records.list("effects", query)),
  );
  const changed = await rekeyed(
    version,
    pages.flatMap(({ data }) => data),
  );
  return "lost" in changed ? changed : changed.length > 0;
}

/** Lists the effects from this time on under the keys that they would have now. */
export async function listSince(version: Version, since: number): Promise<Lost | undefined> {
  const { adapter, records, writer } = version.worker.store;
  for (const query of queriesOf(version)) {
    for await (const page of records.pages("effects", { ...query, since })) {
      const changed = await rekeyed(version, page);
      if ("lost" in changed) return changed;
      if (changed.length === 0) continue;
      await updateSharedKeys(adapter.tasks, writer, (shared) => {
        for (const [effect, key] of changed)
          listFormerKey(shared, { tool: version.scope, key }, ledgerKey(scopeOf(effect), effect.key));
      });
    }
  }
  return undefined;
}

/** The effects whose key has another form than this version's, each with the text to list it under. */
async function rekeyed(version: Version, effects: EffectRecord[]): Promise<[Keyed, string][] | Lost> {
  const { snapshot, call, handle, keyVersion } = version;
  const changed: [Keyed, string][] = [];
  const unkeyed: Keyed[] = [];
  for (const effect of effects as Keyed[]) {
    const key = effect.terms.keyVersion === keyVersion ? effect.key : await keyNow(version, effect);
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
  if (fatalTo(tool).has(effect.id)) return undefined;
  const { taskId, toolCallId, idempotencyKey, metadata = {} } = effect;
  const context = { taskId, toolCallId, idempotencyKey: idempotencyKey ?? "", metadata };
  const key = await handle.keyOf?.(effect.args, { ...context, approvedArgs: effectiveArgsOf(effect) });
  if (typeof key === "object") fatalTo(tool).add(effect.id);
  return key;
}
