import { memoised, scopeOf } from "@rienda/core";
import { untilAnswered } from "../away.ts";
import type { ServedTool } from "../ports/tools.ts";
import { timeOf } from "../snapshot.ts";
import { storeTime } from "../store/store-time.ts";
import type { Attempt } from "./context.ts";
import { hasNewForm, type Lost, listSince, type Version } from "./former-keys.ts";

// If a deploy changes the form of a tool's keys, no earlier effect holds a key of the new form. So before a version of a
// tool judges its first call, it runs its `key` on the newest effects of other versions. If any key comes out differently,
// it goes through the tool's whole ledger, and lists each effect under the key that it would have now.
//
// In a rolling deploy, two forms are in use at once. So each version of such a tool announces that it is in use, and for
// a while after an announcement every worker reads the newest effects before each call.

const WATCH_MS = 120_000;
/** An effect is dated a moment before it is stored, so a reading starts this long before the previous one did. */
const OVERLAP_MS = 5000;

interface Progress {
  /** The time up to which the tool knows the effects of its other versions. A loss of history may undo that work. */
  known?: { through: number; historyLostAt: number };
  underWay?: Promise<Lost | undefined> | undefined;
  isLong?: boolean;
}

const progressOf = memoised((_tool: ServedTool): Progress => ({}));

/** Whether the tool is going through much of its ledger. Its other calls should not hold a worker's slots meanwhile. */
export function isRekeying(tool: ServedTool): boolean {
  return progressOf(tool).isLong === true;
}

/** Makes the effects of the tool's other versions known under this version's keys. */
export async function learnFormerKeys(attempt: Attempt): Promise<{ hasFormerKeys: boolean } | Lost> {
  const { worker, snapshot, call, tool } = attempt;
  const { keyVersion } = tool;
  if (keyVersion === undefined) return { hasFormerKeys: false };
  const { catalog, controls } = worker.store;
  const { keyChanges, keyFamilies } = await catalog.tools(snapshot.configVersion);
  const { historyLostAt } = await controls.inForce(snapshot.configVersion);
  const names = [...new Set([call.tool, ...(keyFamilies.get(call.tool)?.scopes ?? [])])];
  const watchEnd = Math.max(0, ...names.map((name) => (keyChanges.get(name)?.at ?? -WATCH_MS) + WATCH_MS));
  const [own, progress] = [keyChanges.get(call.tool), progressOf(tool)];
  const mustAnnounce = own && own.keyVersion !== keyVersion && timeOf(snapshot) > own.at + WATCH_MS / 2;
  const through = progress.known?.historyLostAt === historyLostAt ? progress.known.through : undefined;
  if (!mustAnnounce && through !== undefined && through >= watchEnd) return { hasFormerKeys: keyChanges.size > 0 };

  const scope = scopeOf({ tool: call.tool, keyScope: tool.listing.keyScope });
  progress.underWay ??= untilAnswered(worker.store, async () => {
    if (mustAnnounce) await catalog.announceKeyChange(call.tool, keyVersion);
    const reached = await catchUp({ ...attempt, keyVersion, scope, names }, through, watchEnd);
    if (typeof reached === "object") return reached;
    progress.known = { through: reached, historyLostAt };
    return undefined;
  }).finally(() => Object.assign(progress, { underWay: undefined, isLong: false }));
  const lost = await progress.underWay;
  return lost ?? { hasFormerKeys: (await untilAnswered(worker.store, () => catalog.tools())).keyChanges.size > 0 };
}

/** Gives the time up to which the version then knows the others' effects. `watchEnd` is 0 if its keys have had one form. */
async function catchUp(version: Version, known: number | undefined, watchEnd: number): Promise<number | Lost> {
  const { worker, call, tool, keyVersion } = version;
  const { adapter, catalog } = worker.store;
  const [id, now] = [`${call.tool} ${keyVersion}`, await storeTime(adapter)];
  const through = known ?? Number((await adapter.documents.get("rekeyed-through", id)) ?? 0);
  const isNew = (watchEnd === 0 || through === 0) && (await hasNewForm(version));
  if (typeof isNew === "object") return isNew;
  if (isNew) await catalog.announceKeyChange(call.tool, keyVersion);
  if (isNew || (through > 0 && through < watchEnd)) {
    progressOf(tool).isLong = through < now - WATCH_MS;
    const lost = await listSince(version, Math.max(0, through - OVERLAP_MS));
    if (lost) return lost;
  }
  // The time is stored only to spare a restart the same work, so the many readings of a watch need not each store it.
  if (known === undefined || now >= watchEnd)
    await adapter.documents.write([{ kind: "rekeyed-through", id, text: String(now) }]);
  return now;
}
