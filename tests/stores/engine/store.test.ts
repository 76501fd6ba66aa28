import { EVERY_POOL } from "@rienda/protocol";
import type { Receiver } from "@rienda/records";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { LEASE_MS } from "../../../packages/core/test/builders.ts";
import { estimatedSizeOf } from "../../../packages/engine/src/store/outlines.ts";
import { Desk, listing } from "./desk.ts";

let desk: Desk;
beforeEach(() => {
  desk = new Desk();
});

test("telemetry that throws fails no commit, and holds back no job", async () => {
  desk.onCommit = () => {
    throw new Error("The exporter is broken.");
  };
  const taskId = await desk.parked();
  await desk.decide(taskId, "approve");
  await desk.work(taskId);
  expect([(await desk.stateOf(taskId)).status, desk.asked]).toEqual(["succeeded", ["pay"]]);
  expect((await desk.adapter.queues.depth("tools-default")).waiting).toBe(2);
  expect(new Set(desk.errors)).toEqual(new Set(["A commit was not traced."]));
});

test("a wide state counts against the memory for folds, even if its first call is small or it has only effects", async () => {
  const state = await desk.stateOf(await desk.parked());
  const large = Array(100).fill({ facts: "x".repeat(60_000) });
  for (const lists of [{ calls: [...state.calls, ...large] }, { calls: [], effects: large }])
    expect(estimatedSizeOf({ ...state, ...lists })).toBeGreaterThan(100 * 60_000);
});

describe("the catalog", () => {
  const [read, pay, refund] = [listing("read"), listing("pay", "bank"), listing("refund", "bank")];
  const publish = (pool: string, ...tools: (typeof read)[]) =>
    desk.store.catalog.publish(pool, { tools, errors: [], sources: {} });
  const names = async () => [...(await desk.store.catalog.tools()).tools.keys()];

  test.each([
    { stopped: "bank", running: "default" },
    { stopped: "bank", running: EVERY_POOL },
    { stopped: EVERY_POOL, running: "default" },
  ])("loses a deleted tool that $stopped published, once $running reloads", async ({ stopped, running }) => {
    for (const pool of [running, stopped]) await publish(pool, read, pay, refund);
    await publish(running, read, refund);
    expect(await names()).toEqual(["read", "refund"]);
  });

  test("loses a deleted file's error too", async () => {
    const errors = [{ file: "tools/pay.ts", line: 1, message: "Broken.", remedy: "Mend it." }];
    for (const pool of ["bank", "default"]) await desk.store.catalog.publish(pool, { tools: [], errors, sources: {} });
    await publish("default");
    expect((await desk.store.catalog.tools()).errors).toEqual([]);
  });

  test("keeps the tools of a pool that has files of its own, even if one worker once had them all", async () => {
    await publish(EVERY_POOL, read, pay);
    await publish("bank", pay);
    for (let time = 0; time < 2; time++) await publish("default", read);
    expect(await names()).toEqual(["pay", "read"]);
  });
});

describe("notifications", () => {
  const receiver: Receiver = { id: "1", target: "https://shop", wants: () => true };
  const delivered = async () => {
    await desk.store.deliveries.fanOut([receiver], LEASE_MS);
    return desk.store.deliveries.takeDue(receiver.id, 100, 100 * LEASE_MS);
  };

  test("tell how things stood at their event, with no replay", async () => {
    const taskId = await desk.parked();
    await desk.decide(taskId, "reject");
    await desk.work(taskId);
    const journal = vi.spyOn(desk.adapter.tasks, "journal");
    const news = Object.fromEntries((await delivered()).map(({ type, data }) => [type, data]));
    expect(news).toMatchObject({
      "approval.requested": { status: "pending" },
      "task.succeeded": { status: "succeeded", input: "Refund my purchase." },
    });
    // Only the first event is read, for the input.
    expect(journal.mock.calls).toEqual([[taskId, 0, 1]]);
  });

  test("go out although one task's journal cannot be read, and that one's once it can", async () => {
    const [first, damaged, last] = [await desk.submit(), await desk.submit(), await desk.submit()];
    for (const taskId of [first, damaged, last]) await desk.store.tasks.execute(taskId, { type: "cancel", by: "shop" });
    const [sound, broken] = [desk.adapter.replicate(), desk.adapter.replicate()];
    broken.tasks.get(damaged)?.journal.fill("{");
    desk.adapter.failOverTo(broken);
    expect((await delivered()).map(({ taskId }) => taskId)).toEqual([first, last]);
    expect(desk.errors).toEqual(["A notification was passed over for now."]);

    desk.adapter.failOverTo({ ...desk.adapter.replicate(), tasks: sound.tasks });
    desk.now += LEASE_MS;
    expect((await delivered()).map(({ taskId }) => taskId)).toEqual([damaged]);
  });
});
