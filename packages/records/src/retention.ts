import type { EffectRecord } from "@rienda/core";
import { retentionStartOf } from "@rienda/engine/commit";
import { currentEffect } from "@rienda/engine/store/format";
import { cursorOf } from "@rienda/engine/store/listing";
import type { Store } from "@rienda/engine/store/store";
import { storeTime } from "@rienda/engine/store/store-time";
import { BATCH, type Duty, unschedule, workThrough } from "@rienda/engine/sweeper";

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

/** Deletes finished tasks with no open effect after `retention`, and their effects after `ledgerRetention`. */
export function retention(store: Store, settings: () => Retention): Duty {
  const { adapter } = store;
  let ledgerStart = Number.NEGATIVE_INFINITY;
  const deleteTasks = workThrough(
    store,
    (offset) => adapter.tasks.due("finished", settings().retention, offset, BATCH),
    (taskId) => deleteIfFinished(store, taskId, ledgerStart),
  );
  const trimLedger = ledgerTrimmer(store);
  return {
    name: "retention",
    everyMs: 1000,
    async runOnce() {
      const { ledgerRetention } = settings();
      ledgerStart = Number.isFinite(ledgerRetention)
        ? (await storeTime(store.adapter)) - ledgerRetention
        : Number.NEGATIVE_INFINITY;
      await deleteTasks();
      if (ledgerStart > 0) await trimLedger(ledgerStart);
    },
  };
}

/** Keeps the effects that began at `ledgerStart` or later. */
async function deleteIfFinished(
  { adapter, records, files }: Store,
  taskId: string,
  ledgerStart: number,
): Promise<void> {
  const state = await records.get("tasks", taskId);
  if (!state) return unschedule(adapter, "finished", taskId);
  if (retentionStartOf(state) === null) return;
  const stored = await adapter.records.ofTask(taskId);
  const young = stored.effects.filter(({ createdAt }) => createdAt >= ledgerStart);
  const keep = await Promise.all(young.map((effect) => currentEffect(adapter.records, effect)));
  await files.detach(state, () => adapter.tasks.delete({ taskId, state, records: stored, keep, holders: [] }));
}

/** Erases effects from before a time, oldest first. One whose task is still stored is a part of that task, and stays. */
function ledgerTrimmer({ adapter: { records }, clock }: Store): (until: number) => Promise<void> {
  // Without a place to go on from, every run would read all the effects that must stay.
  let pass: { after?: string; passedOver: number; startedAt: number } = { passedOver: 0, startedAt: clock.elapsed() };

  async function orphansAmong(effects: EffectRecord[]): Promise<EffectRecord[]> {
    const orphans = [...Map.groupBy(effects, ({ taskId }) => taskId)].map(async ([taskId, ofTask]) =>
      (await records.get("tasks", taskId)) ? [] : ofTask,
    );
    return (await Promise.all(orphans)).flat();
  }

  return async (until) => {
    for (let batch = 0; batch < LEDGER_BATCHES_PER_RUN; batch++) {
      const scan = { where: [], until, order: "oldest" as const, after: pass.after, count: BATCH };
      const { records: expired, next } = await records.scan("effects", scan);
      const orphans = await orphansAmong(expired);
      if (orphans.length > 0) await records.erase("effects", orphans);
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
