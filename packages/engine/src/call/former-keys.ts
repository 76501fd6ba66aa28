import {
  type EffectRecord,
  effectiveArgsOf,
  ledgerKey,
  listFormerKey,
  memoised,
  partsOfKey,
  scopeOf,
} from "@rienda/core";
import type { JsonObject } from "@rienda/protocol";
import { LATER } from "../ports/signals.ts";
import type { CallContext, ServedTool } from "../ports/tools.ts";
import { EFFECTS_PER_UPDATE, type Keyed, updateSharedKeys } from "../store/key-updates.ts";
import { type Attempt, contextOf } from "./context.ts";
import type { Source } from "./key-fences.ts";

// Runs one version of a tool's `key` on earlier effects. `rekeying.ts` says when. `LATER` means that the runner was lost.
// That is no fault of the calls that wait, so it costs them no try.

/** How often a runner hung or died on each call. Once may be chance, but to ask for ever would stop the tool for good. */
const lossesOf = memoised((_tool: ServedTool) => new Map<string, number>());
const MAX_LOSSES = 2;

export function pagesOf({ worker }: Attempt, { tool, scopes }: Source, since: number): AsyncGenerator<EffectRecord[]> {
  const visible = (effect: EffectRecord): boolean => effect.key !== null && scopes.includes(scopeOf(effect));
  const query = { where: { tool }, visible, since, order: "oldest" as const, limit: EFFECTS_PER_UPDATE };
  return worker.store.records.pages("effects", query);
}

/** Lists the effects in this scope under the keys that they would have now. */
export async function listUnderNewKeys(
  attempt: Attempt,
  scope: string,
  effects: EffectRecord[],
): Promise<typeof LATER | undefined> {
  const { adapter, writer } = attempt.worker.store;
  const changed = await rekeyed(attempt, effects as Keyed[]);
  if (changed === LATER) return LATER;
  if (changed.length === 0) return undefined;
  await updateSharedKeys(adapter.tasks, writer, (shared) => {
    for (const [effect, key] of changed)
      listFormerKey(shared, { tool: scope, key }, ledgerKey(scopeOf(effect), effect.key));
  });
  return undefined;
}

/** The effects whose key has another form than this version's, each with the text to list it under. */
async function rekeyed(attempt: Attempt, effects: Keyed[]): Promise<[Keyed, string][] | typeof LATER> {
  const { snapshot, call } = attempt;
  const changed: [Keyed, string][] = [];
  const unkeyed: Keyed[] = [];
  for (const effect of effects) {
    const { taskId, toolCallId, idempotencyKey, metadata = {} } = effect;
    const context = { taskId, toolCallId, idempotencyKey: idempotencyKey ?? "", metadata };
    const now = await keyNow(attempt, effect.args, { ...context, approvedArgs: effectiveArgsOf(effect) });
    if (now === LATER) return LATER;
    if (now.key === undefined) unkeyed.push(effect);
    else if (now.key !== effect.key) changed.push([effect, now.key]);
  }
  if (unkeyed.length === 0) return changed;
  // The key of the call at hand shows today's form. Old arguments often misfit a schema, though the form is the same.
  const own = await keyNow(attempt, call.args, contextOf(snapshot.state, call.id));
  if (own === LATER) return LATER;
  const ownFrame = own.key && partsOfKey(own.key, call.args).frame;
  for (const effect of unkeyed) {
    const { ids, frame } = partsOfKey(effect.key, effectiveArgsOf(effect));
    if (ids && frame !== ownFrame) changed.push([effect, ids]);
  }
  return changed;
}

async function keyNow(
  { worker, call, tool, handle }: Attempt,
  args: JsonObject,
  context: CallContext,
): Promise<{ key: string | undefined } | typeof LATER> {
  const { toolCallId } = context;
  const losses = lossesOf(tool).get(toolCallId) ?? 0;
  const key = losses < MAX_LOSSES ? await handle.keyOf?.(args, context) : undefined;
  if (typeof key !== "object") return { key };
  if (!key.wasAsked) return LATER;
  lossesOf(tool).set(toolCallId, losses + 1);
  worker.store.log.warn({ tool: call.tool, toolCallId, reason: key.lost }, "A tool's key hung or ended its process.");
  return LATER;
}
