import { actEntry, actId, type Deed, type EffectRecord, effectEntry, type LogEntry } from "@rienda/core";
import { type ApiKey, iso, type Pause } from "@rienda/protocol";
import type { ErasureView } from "@rienda/protocol/api";
import { readLosses } from "../history/losses.ts";
import type { Adapter } from "../ports/adapter.ts";
import type { ListedKind } from "../ports/documents.ts";
import { storeTime } from "../store/store-time.ts";
import { storedPages } from "../store/stored-pages.ts";
import { erasureDeed, keyDeed, lossDeed, pauseDeed } from "./entries.ts";

const EFFECTS_AT_ONCE = 500;

/**
 * Enters what formats 1 and 2 stored into the ledger's log. It can be run again, and by several services at once,
 * because the log takes no `joined` leaf for an id that it has.
 */
export async function joinLedgerLog(adapter: Adapter): Promise<void> {
  const { records, ledgerLog } = adapter;
  const now = iso(await storeTime(adapter));
  await ledgerLog.post(await storedActs(adapter, now));
  async function entryOf(effect: EffectRecord): Promise<LogEntry> {
    const { state } = await adapter.tasks.read(effect.taskId);
    return effectEntry(effect, "joined", now, state);
  }
  for await (const page of storedPages(records, "effects", EFFECTS_AT_ONCE)) {
    await ledgerLog.post(await Promise.all(page.map(entryOf)));
  }
}

/** Those formats kept only what was still in force, and did not say who had made a key or switched a tool. */
async function storedActs({ documents }: Adapter, now: string): Promise<LogEntry[]> {
  const all = async <Stored>(kind: ListedKind): Promise<Stored[]> =>
    [...(await documents.all(kind)).values()].map((text) => JSON.parse(text) as Stored);
  const switchDeed = ([id, value]: [string, string]): Deed => {
    const [name = "", subject = ""] = id.split(/:(.*)/s);
    return { id: actId("joined", id), type: "tool.switched", by: "", subject, details: { [name]: value === "true" } };
  };
  const deeds: [Deed, string][] = [];
  for (const { key } of await all<{ key: ApiKey }>("api-key"))
    deeds.push([keyDeed("key.created", key, { by: "" }), key.createdAt]);
  for (const { pause } of await all<{ pause: Pause }>("pause")) deeds.push([pauseDeed(pause), pause.createdAt]);
  for (const { erasure } of await all<{ erasure: ErasureView }>("erasure"))
    deeds.push([erasureDeed(erasure), erasure.createdAt]);
  for (const loss of await readLosses(documents)) deeds.push([lossDeed(loss), loss.noticedAt]);
  for (const stored of await documents.all("switch")) deeds.push([switchDeed(stored), now]);
  return deeds.sort(([, a], [, b]) => a.localeCompare(b)).map(([deed, at]) => actEntry({ ...deed, joined: true }, at));
}
