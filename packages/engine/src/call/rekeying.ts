import { type EffectRecord, effectiveArgsOf, ledgerKey, listFormerKey, memoised, scopeOf } from "@rienda/core";
import { untilAnswered } from "../away.ts";
import type { ServedTool } from "../ports/tools.ts";
import { timeOf } from "../snapshot.ts";
import type { KeyChange } from "../store/catalog.ts";
import { EFFECTS_PER_UPDATE, updateSharedKeys } from "../store/key-updates.ts";
import { storeTime } from "../store/store-time.ts";
import type { Attempt } from "./context.ts";

// If a deploy changes the form of a tool's keys, no earlier effect holds a key of the new form. So before a version of a
// tool judges its first call, it runs its `key` on the newest effects of other versions. If any key comes out differently,
// it goes through the tool's whole ledger, and lists each effect under the key that it would have now.
//
// In a rolling deploy, two forms are in use at once. So each version of such a tool announces that it is in use, and for
// a while after an announcement every worker reads the newest effects before each call.

const WATCH_MS = 120_000;
/** An effect is dated a moment before it is stored, so a reading starts this long before the previous one did. */
const OVERLAP_MS = 5000;

type Lost = { lost: string };
type Version = Attempt & { keyVersion: string; scope: string };
type Keyed = EffectRecord & { key: string };

interface Progress {
  /** The time up to which the tool knows the effects of its other versions. */
  through?: number;
  underWay?: Promise<Lost | undefined> | undefined;
  isLong?: boolean;
}

const progressOf = memoised((_tool: ServedTool): Progress => ({}));

/** Whether the tool is going through much of its ledger. Its other calls should not hold a worker's slots meanwhile. */
export function isRekeying(tool: ServedTool): boolean {
  return progressOf(tool).isLong === true;
}

function isBehind(through: number, change: KeyChange | undefined): boolean {
  return change !== undefined && through < change.at + WATCH_MS;
}

/** Makes the effects of the tool's other versions known under this version's keys. */
export async function learnFormerKeys(attempt: Attempt): Promise<{ hasFormerKeys: boolean } | Lost> {
  const { worker, snapshot, call, tool } = attempt;
  const { keyVersion } = tool;
  if (keyVersion === undefined) return { hasFormerKeys: false };
  const { catalog } = worker.store;
  const { keyChanges } = await catalog.tools(snapshot.configVersion);
  const [change, progress] = [keyChanges.get(call.tool), progressOf(tool)];
  const mustAnnounce = change && change.keyVersion !== keyVersion && timeOf(snapshot) > change.at + WATCH_MS / 2;
  if (!mustAnnounce && progress.through !== undefined && !isBehind(progress.through, change))
    return { hasFormerKeys: keyChanges.size > 0 };

  const version = { ...attempt, keyVersion, scope: scopeOf({ tool: call.tool, keyScope: tool.listing.keyScope }) };
  progress.underWay ??= untilAnswered(worker.store, async () => {
    if (mustAnnounce) await catalog.announceKeyChange(call.tool, keyVersion);
    return await catchUp(version, change);
  }).finally(() => Object.assign(progress, { underWay: undefined, isLong: false }));
  const lost = await progress.underWay;
  return lost ?? { hasFormerKeys: (await untilAnswered(worker.store, () => catalog.tools())).keyChanges.size > 0 };
}

async function catchUp(version: Version, change: KeyChange | undefined): Promise<Lost | undefined> {
  const { worker, call, tool, keyVersion } = version;
  const { adapter, catalog } = worker.store;
  const [progress, id, now] = [progressOf(tool), `${call.tool} ${keyVersion}`, await storeTime(adapter)];
  const through = progress.through ?? Number((await adapter.documents.get("rekeyed-through", id)) ?? 0);
  const sample = change && through > 0 ? [] : await rekeyed(version, await newestEffects(version));
  if ("lost" in sample) return sample;
  if (sample.length > 0) await catalog.announceKeyChange(call.tool, keyVersion);
  if (sample.length > 0 || (through > 0 && isBehind(through, change))) {
    progress.isLong = through < now - WATCH_MS;
    const lost = await listSince(version, Math.max(0, through - OVERLAP_MS));
    if (lost) return lost;
  }
  // The time is stored only to spare a restart the same work, so the many readings of a watch need not each store it.
  if (progress.through === undefined || !isBehind(now, change))
    await adapter.documents.write([{ kind: "rekeyed-through", id, text: String(now) }]);
  progress.through = now;
  return undefined;
}

function isKeyed(effect: EffectRecord): effect is Keyed {
  return effect.key !== null;
}

/** A renamed tool's effects are under its former name, which is its scope. */
async function newestEffects({ worker: { store }, call, scope }: Version): Promise<EffectRecord[]> {
  const names = (await store.catalog.tools()).tools.has(scope) ? [call.tool] : [call.tool, scope];
  const pages = names.map((tool) =>
    store.records.list("effects", { where: { tool }, visible: isKeyed, limit: EFFECTS_PER_UPDATE }),
  );
  return (await Promise.all(pages)).flatMap(({ data }) => data);
}

/** Tools that share their keys change them together, so this reads the effects of the whole scope. */
async function listSince(version: Version, since: number): Promise<Lost | undefined> {
  const { worker, call, scope } = version;
  const { adapter, catalog, records, writer } = worker.store;
  const sharing = [...(await catalog.tools()).tools.values()].filter(({ keyScope }) => keyScope === scope);
  const visible = (effect: EffectRecord): boolean => effect.tool === call.tool || scopeOf(effect) === scope;
  for (const tool of new Set([call.tool, scope, ...sharing.map(({ name }) => name)])) {
    for await (const page of records.pages("effects", { where: { tool }, since, visible, limit: EFFECTS_PER_UPDATE })) {
      const changed = await rekeyed(version, page);
      if ("lost" in changed) return changed;
      if (changed.length === 0) continue;
      await updateSharedKeys(adapter.tasks, writer, (shared) => {
        for (const [effect, key] of changed)
          listFormerKey(shared, { tool: scope, key }, ledgerKey(scopeOf(effect), effect.key));
      });
    }
  }
  return undefined;
}

/** The effects to which this version gives another key, each with that key. */
async function rekeyed({ handle, keyVersion }: Version, effects: EffectRecord[]): Promise<[Keyed, string][] | Lost> {
  const changed: [Keyed, string][] = [];
  for (const effect of effects.filter(isKeyed)) {
    if (effect.terms.keyVersion === keyVersion) continue;
    const { taskId, toolCallId, idempotencyKey, metadata = {} } = effect;
    const context = { taskId, toolCallId, idempotencyKey: idempotencyKey ?? "", metadata };
    const key = await handle.keyOf?.(effect.args, { ...context, approvedArgs: effectiveArgsOf(effect) });
    if (typeof key === "object") return key;
    if (key !== undefined && key !== effect.key) changed.push([effect, key]);
  }
  return changed;
}
