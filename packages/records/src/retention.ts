import { type EffectRecord, fateEntries, subjectOf } from "@rienda/core";
import { currentEffects } from "@rienda/engine/store/format";
import { cursorOf } from "@rienda/engine/store/listing";
import type { Store } from "@rienda/engine/store/store";
import { storeTime } from "@rienda/engine/store/store-time";
import { treeList } from "@rienda/engine/store/tree-lists";
import { BATCH, type Duty, unschedule, workThrough } from "@rienda/engine/sweeper";
import { dropResults, holdersWithout } from "./copies.ts";
import { announceRemoval } from "./removals.ts";
import { freeSpentKeys, sparingKey } from "./spent-keys.ts";
import { finishOf, idsIn, notesOf, readTree, type Tree } from "./trees.ts";

/** The project's settings, in milliseconds. `ledgerRetention` is infinite for `forever`. */
export interface Retention {
  retention: number;
  ledgerRetention: number;
}

/** So that a long backlog holds up neither the deletion of tasks nor a shutdown. */
const LEDGER_BATCHES_PER_RUN = 50;
/** Effects that were passed over are looked at again after this long for each of them, so that many cost no more than few. */
const REST_PER_EFFECT_MS = 100;
const LONGEST_REST_MS = 3_600_000;
/** A task of an open tree is put off by this much beyond `retention`, which may be very short. */
const OPEN_TREE_REST_MS = 60_000;
/** Longer than any delivery is kept. */
const TREE_LIST_KEPT_MS = 30 * 86_400_000;

/** Deletes a tree of tasks `retention` after its last one finished, and their effects after `ledgerRetention`. */
export function retention(store: Store, settings: () => Retention): Duty {
  const { adapter } = store;
  // The tasks of one tree tend to come up together, and share one look at it.
  const looks = new Map<string, Promise<number | undefined>>();
  async function handle(taskId: string): Promise<void> {
    const state = await store.records.get("tasks", taskId);
    if (!state) return unschedule(adapter, "finished", taskId);
    const { rootId } = subjectOf(state);
    const look = looks.get(rootId) ?? deleteIfExpired(store, rootId, settings()).finally(() => looks.delete(rootId));
    looks.set(rootId, look);
    const finishedAt = await look;
    if (finishedAt !== undefined) await adapter.records.postpone(taskId, finishedAt);
  }
  const expired = (offset: number): Promise<string[]> =>
    adapter.tasks.due("finished", settings().retention, offset, BATCH);
  const deleteTasks = workThrough(store, expired, handle);
  const trimLedger = ledgerTrimmer(store);
  return {
    name: "retention",
    everyMs: 1000,
    async runOnce() {
      await deleteTasks();
      const { ledgerRetention } = settings();
      const ledgerStart = Number.isFinite(ledgerRetention) ? (await storeTime(adapter)) - ledgerRetention : 0;
      if (ledgerStart > 0) await trimLedger(ledgerStart);
    },
  };
}

/** If the tree must stay, gives the time from which its tasks are to wait for `retention` again. */
async function deleteIfExpired(store: Store, rootId: string, kept: Retention): Promise<number | undefined> {
  const { adapter, files } = store;
  const [tree, now] = await Promise.all([readTree(store, rootId), storeTime(adapter)]);
  const finishedAt = finishOf(tree) ?? now + OPEN_TREE_REST_MS;
  if (finishedAt > now - kept.retention) return finishedAt;

  const how = (await leavesRecordsBelow(store, tree)) ? {} : { forMs: TREE_LIST_KEPT_MS };
  const list = treeList(rootId, idsIn(tree), how);
  if (list.length > 0) await adapter.documents.write(list);
  for (const stored of tree.stored) {
    const state = await sparingKey(store, tree, stored, now - kept.ledgerRetention);
    const records = await adapter.records.ofTask(state.id);
    const young = records.effects.filter(({ createdAt }) => createdAt >= now - kept.ledgerRetention);
    const keep = await currentEffects(adapter, young);
    const logEntries = fateEntries({ stored: records.effects, kept: keep, cause: "task_expired" }, now);
    const holders = await holdersWithout(
      store,
      records.effects.filter((effect) => !young.includes(effect)),
    );
    const deletion = { taskId: state.id, state, records, keep, holders, logEntries };
    // A task that has changed since it was read, as by a resume, keeps the rest until the next look.
    if (!(await files.detach(state, () => adapter.tasks.delete(deletion)))) break;
  }
  return undefined;
}

/** Effects and notes outlive their task. A later erasure of the top task finds them only through the tree's list. */
async function leavesRecordsBelow(store: Store, { rootId, stored, goneIds }: Tree): Promise<boolean> {
  for (const { id } of stored.filter((state) => state.id !== rootId))
    if ((await store.records.ofTask(id)).effects.length > 0 || (await notesOf(store, id)).length > 0) return true;
  return goneIds.some((id) => id !== rootId);
}

/** Erases effects from before a time, oldest first. One stays while its task is stored, or while another task holds its conflict. */
function ledgerTrimmer(store: Store): (until: number) => Promise<void> {
  const { adapter, clock } = store;
  const { records } = adapter;
  // Without a place to go on from, every run would read all the effects that must stay.
  let pass: { after?: string; passedOver: number; startedAt: number } = { passedOver: 0, startedAt: clock.elapsed() };

  async function orphansAmong(effects: EffectRecord[]): Promise<EffectRecord[]> {
    const ofTasks = [...Map.groupBy(effects, ({ taskId }) => taskId)].map(async ([taskId, ofTask]) =>
      (await records.get("tasks", taskId)) ? [] : ofTask,
    );
    const orphans = (await Promise.all(ofTasks)).flat();
    const adopters = await announceRemoval(store, orphans);
    return orphans.filter(({ id }) => !adopters.has(id));
  }

  return async (until) => {
    for (let batch = 0; batch < LEDGER_BATCHES_PER_RUN; batch++) {
      const scan = { where: [], until, order: "oldest" as const, after: pass.after, count: BATCH };
      const { records: expired, next } = await records.scan("effects", scan);
      const orphans = await orphansAmong(expired);
      if (orphans.length > 0) {
        await freeSpentKeys(store, orphans);
        // Once an effect has gone, no erasure could tell whose result its key holds.
        await dropResults(store, orphans);
        const fates = { stored: orphans, kept: [], cause: "task_expired" as const };
        await records.erase("effects", orphans, fateEntries(fates, await storeTime(adapter)));
      }
      const last = expired.at(-1);
      pass.after = next ?? (last ? cursorOf(last) : pass.after);
      pass.passedOver += expired.length - orphans.length;
      if (next !== null) continue;
      const restMs = Math.min(pass.passedOver * REST_PER_EFFECT_MS, LONGEST_REST_MS);
      if (clock.elapsed() - pass.startedAt >= restMs) pass = { passedOver: 0, startedAt: clock.elapsed() };
      return;
    }
  };
}
