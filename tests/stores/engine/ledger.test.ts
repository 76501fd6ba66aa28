import type { JsonObject } from "@rienda/protocol";
import { retention } from "@rienda/records";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { asking, cancellation, creation, following, HOUR_MS, judging, land, scanAll } from "../contract/bench.ts";
import { Desk } from "./desk.ts";

const DAY_MS = 24 * HOUR_MS;

let desk: Desk;
beforeEach(() => {
  desk = new Desk();
});

/** A task with one done effect, which has ended unless `isOpen`. */
async function paid(metadata: JsonObject = {}, isOpen = false): Promise<string> {
  const { adapter, now } = desk;
  const created = creation({ metadata }, now);
  const asked = asking(created, [{}], now);
  const claimed = judging(asked, {}, now);
  const report = { effectId: claimed.state.effects[0]?.id ?? "", token: "try", durationMs: 1 };
  const settled = following(claimed, { type: "reportEffect", ...report, outcome: { kind: "returned", value: 1 } }, now);
  await land(adapter, created, asked, claimed, settled);
  if (!isOpen) await land(adapter, cancellation(settled, "shop", now));
  return created.taskId;
}

async function counts(): Promise<number[]> {
  return [(await scanAll(desk.adapter, "tasks")).length, (await scanAll(desk.adapter, "effects")).length];
}

describe("retention", () => {
  test.each([
    { rule: "effects can go with their task", ledgerDays: 30, kept: [1, 0, 0] },
    { rule: "a longer ledgerRetention outlives the task", ledgerDays: 365, kept: [1, 1, 0] },
    { rule: "forever has no end", ledgerDays: Number.POSITIVE_INFINITY, kept: [1, 1, 1] },
    { rule: "a shorter one leaves a stored task whole", ledgerDays: 1, kept: [1, 0, 0] },
  ])("$rule", async ({ ledgerDays, kept }) => {
    const settings = { retention: 30 * DAY_MS, ledgerRetention: ledgerDays * DAY_MS };
    const duty = retention(desk.store, () => settings);
    await paid();
    const seen = [];
    for (const days of [29, 2, 365]) {
      desk.now += days * DAY_MS;
      await duty.runOnce();
      seen.push(await counts());
    }
    expect(seen).toEqual(kept.map((effects, at) => [at === 0 ? 1 : 0, effects]));
  });

  test("effects that must stay are not read on every run, and hide none that can go", async () => {
    const duty = retention(desk.store, () => ({ retention: DAY_MS, ledgerRetention: 3 * DAY_MS }));
    const unfinished = [];
    for (let made = 0; made < 150; made++) unfinished.push(await paid({}, true));
    await paid();
    for (const days of [2, 2]) {
      desk.now += days * DAY_MS;
      await duty.runOnce();
    }
    expect(await counts()).toEqual([150, 150]);

    await duty.runOnce();
    const get = vi.spyOn(desk.adapter.records, "get");
    desk.now += 1000;
    await duty.runOnce();
    expect(get).not.toHaveBeenCalled();

    // An erasure orphans one that was passed over.
    await desk.store.tasks.execute(unfinished[0], { type: "cancel", by: "ana" });
    await desk.store.erasures.erase({ of: unfinished[0], ledger: "keep", dryRun: false, by: "ana" });
    desk.now += HOUR_MS;
    await duty.runOnce();
    await duty.runOnce();
    expect(await counts()).toEqual([149, 149]);
  });

  test("an effect of an older format gets its task's metadata, and keeps it once the task has gone", async () => {
    const taskId = await paid({ customer: "c-17" });
    const data = desk.adapter.replicate();
    for (const [id, text] of data.records.effects)
      data.records.effects.set(id, JSON.stringify({ ...JSON.parse(text), format: 1, metadata: undefined }));
    desk.adapter.failOverTo(data);
    const expected = { effects: [{ metadata: { customer: "c-17" } }] };
    expect(await desk.store.records.ofTask(taskId)).toMatchObject(expected);

    desk.now += 2 * DAY_MS;
    await retention(desk.store, () => ({ retention: DAY_MS, ledgerRetention: 9 * DAY_MS })).runOnce();
    expect([await counts(), await desk.store.records.ofTask(taskId)]).toMatchObject([[0, 1], expected]);
  });

  test("a replica that comes second to a deletion stores nothing again", async () => {
    const taskId = await paid();
    desk.now += 2 * DAY_MS;
    const duty = retention(desk.store, () => ({ retention: DAY_MS, ledgerRetention: 9 * DAY_MS }));
    await duty.runOnce();
    vi.spyOn(desk.adapter.tasks, "due").mockResolvedValueOnce([taskId]);
    const deletion = vi.spyOn(desk.adapter.tasks, "delete");
    await duty.runOnce();
    expect([deletion.mock.calls, await counts()]).toEqual([[], [0, 1]]);
  });
});

describe("an erasure", () => {
  const order = { of: { customer: "c-17" }, ledger: "erase", dryRun: false, by: "ana" } as const;

  test("reaches matches on both sides of more records than one page scans", async () => {
    const matching = [await paid(order.of)];
    for (let made = 0; made < 2300; made++) await land(desk.adapter, creation({}, desk.now));
    for (let made = 0; made < 45; made++) matching.push(await paid(order.of));
    const before = desk.adapter.replicate();
    expect((await desk.store.erasures.erase({ ...order, dryRun: true })).erased).toEqual(matching);
    expect(desk.adapter.replicate()).toEqual(before);

    expect((await desk.store.erasures.erase(order)).erased.sort()).toEqual(matching);
    expect(await desk.store.erasures.all()).toMatchObject([{ by: "ana", count: 46, ledger: "erase" }]);
  });

  test("that reduces effects forgets the name of a person who has no task left", async () => {
    const [first, second] = [await paid(), await paid()];
    const { people, erasures, records } = desk.store;
    const { owner } = await records.get("tasks", first);
    expect(await people.spellingsOf(owner.toUpperCase())).toEqual([owner]);
    await erasures.erase({ ...order, of: first });
    expect(await people.knownSpellingsOf(owner)).toEqual([owner]);
    await erasures.erase({ ...order, of: second });
    expect(JSON.stringify([...desk.adapter.replicate().documents])).not.toContain(owner);
  });

  test("is not undone by a process that lists the task's value of a quota late", async () => {
    const { adapter, store } = desk;
    await store.controls.setQuotas([{ name: "each", per: "metadata.customer", running: 9 }]);
    const taskId = await paid(order.of, true);
    const [{ join }, delay] = [adapter.presence, Promise.withResolvers<void>()];
    const late = vi
      .spyOn(adapter.presence, "join")
      .mockImplementation((...given) => delay.promise.then(() => join(...given)));
    await store.tasks.execute(taskId, { type: "cancel", by: "ana" });
    expect(await store.erasures.erase(order)).toEqual({ erased: [taskId], open: [] });
    expect(late).toHaveBeenCalledWith(expect.any(String), '"c-17"', expect.any(Number));
    delay.resolve();
    await Promise.all(late.mock.results.map(({ value }) => value));
    await expect.poll(() => store.quotaUse.everyListed()).toEqual([]);
  });

  test("that is cut short has its record, and asking again finishes it", async () => {
    const taskIds = [await paid(order.of), await paid(order.of)];
    vi.spyOn(desk.adapter.tasks, "delete").mockRejectedValueOnce(new Error("The store is away."));
    await expect(desk.store.erasures.erase(order)).rejects.toThrow("away");
    expect(await desk.store.erasures.erase(order)).toEqual({ erased: [taskIds[0]], open: [] });
    expect((await desk.store.erasures.all()).map(({ count }) => count)).toEqual([1, 1]);
  });
});
