import { setImmediate } from "node:timers/promises";
import { decide, doubtIdOf } from "@rienda/core";
import type { RunOutcome } from "@rienda/protocol";
import { beforeEach, describe, expect, test } from "vitest";
import { LEASE_MS, TIMEOUT_MS } from "../../../packages/core/test/builders.ts";
import { Desk } from "./desk.ts";

const PAID: RunOutcome = { kind: "returned", value: "paid" };
/** After this, no try that began before it can still be running. */
const QUIET_MS = 2 * TIMEOUT_MS + LEASE_MS;

let desk: Desk;
let taskId: string;
beforeEach(async () => {
  desk = new Desk();
  taskId = await desk.parked();
});

/** Lets something happen, and then fails over to a replica that has missed it. */
async function losing<Result>(happening: () => Promise<Result>): Promise<Result> {
  const replica = desk.adapter.replicate();
  const result = await happening();
  desk.now++;
  desk.adapter.failOverTo(replica);
  return result;
}

async function outcome(): Promise<object> {
  const { events } = await desk.store.tasks.journal(taskId);
  return {
    endings: events.filter(({ type }) => type === "task.succeeded").length,
    observations: events.flatMap(({ data }) => ("observation" in data ? [data.observation] : [])),
    effects: (await desk.store.records.ofTask(taskId)).effects.map(({ status }) => status),
  };
}

test("a commit that was decided on a lost history is refused, although the journal is as long again", async () => {
  const stale = await losing(async () => {
    await desk.decide(taskId, "reject", "Lost.");
    return desk.store.tasks.read(taskId);
  });
  await desk.decide(taskId, "reject", "Kept.");
  const kept = await desk.stateOf(taskId);
  expect(kept.seq).toBe(stale?.state.seq);
  await desk.store.tasks.execute(taskId, { type: "cancel", by: "shop" }, stale);
  const { events } = await desk.store.tasks.journal(taskId, kept.seq);
  expect(events).toEqual(decide(kept, { type: "cancel", by: "shop" }, { now: desk.now, holders: new Map() }).events);
});

test.each([0, 1])("a call that is rejected after its approval was lost stays so, %i turns on", async (turns) => {
  const finish = await losing(async () => {
    await desk.decide(taskId, "approve");
    return desk.holdInTool(taskId);
  });
  await desk.decide(taskId, "reject");
  await desk.work(taskId, turns);
  await finish(PAID);
  await desk.work(taskId);

  expect(await outcome()).toMatchObject({ endings: 1, observations: [{ error: { code: "rejected" } }] });
  const { effects } = await desk.store.records.ofTask(taskId);
  expect(effects).toMatchObject([{ conflicts: [{ outcome: "happened", result: "paid" }] }]);
  expect((await desk.stateOf(taskId)).warnings).toMatchObject([{ code: "effect_conflict" }]);
  expect(desk.asked).toEqual(["pay"]);
});

describe("a lost try that reports while its call runs again does not reopen the effect", () => {
  const EXITED: RunOutcome = { kind: "exited", message: "Gone." };
  let finishLost: (outcome: RunOutcome) => Promise<void>;
  beforeEach(async () => {
    await desk.decide(taskId, "approve");
    finishLost = await losing(() => desk.holdInTool(taskId));
  });

  const ledger = async () => (await desk.store.records.ofTask(taskId)).effects;

  test.each(["had not begun", "was running"])("if the other try %s when the ledger was read", async (when) => {
    desk.useAnotherProcess();
    const finishOther = when === "was running" ? await desk.holdInTool(taskId) : () => desk.work(taskId, 1);
    const { records } = desk.adapter;
    const { get } = records;
    records.get = async (collection, id) => {
      records.get = get;
      const stored = await get(collection, id);
      await finishOther(PAID);
      return stored;
    };
    await finishLost(EXITED);
    expect(await ledger()).toMatchObject([{ status: "done", result: "paid", tries: 2 }]);
  });

  test("if the other try's result is just ahead of it, waiting for the same commit", async () => {
    const finishOther = await desk.holdInTool(taskId);
    const { tasks } = desk.adapter;
    const { journal, commit } = tasks;
    // The lost try looks at the journal just before it reports.
    tasks.journal = (...args) => {
      tasks.journal = journal;
      tasks.commit = async (held) => {
        tasks.commit = commit;
        await setImmediate();
        return commit(held);
      };
      void desk.store.tasks.execute(taskId, { type: "tick" });
      void finishOther(PAID);
      return journal(...args);
    };
    await finishLost(EXITED);
    expect(await ledger()).toMatchObject([{ status: "done", result: "paid", tries: 2 }]);
  });
});

test("a result for a task that was lost whole is logged", async () => {
  const finish = await losing(async () => {
    const lost = await desk.parked();
    await desk.decide(lost, "approve");
    return desk.holdInTool(lost);
  });
  await finish(PAID);
  expect(desk.errors).toEqual([expect.stringContaining("An effect ran for a task that the store has lost")]);
});

test.each([
  { lost: "reject", kept: "reject", journal: "as long" },
  { lost: "approve", kept: "reject", journal: "shorter" },
  { lost: "reject", kept: "approve", journal: "longer" },
] as const)("the model is shown the journal, and not a cached history, when it is $journal", async ({ lost, kept }) => {
  const marked = (mark: string) => {
    desk.pay = async () => ({ kind: "returned", value: mark });
    return mark;
  };
  await losing(async () => {
    await desk.decide(taskId, lost, marked("lost-history"));
    await desk.work(taskId, lost === "approve" ? 1 : 0);
    await desk.warm(taskId);
  });
  await desk.decide(taskId, kept, marked("kept-history"));
  await desk.work(taskId);
  expect(desk.prompts.at(-1)).toContain("kept-history");
  expect(desk.prompts.at(-1)).not.toContain("lost-history");
});

test("a reply to a lost history is not stored, although the new turn has the same number", async () => {
  const replica = desk.adapter.replicate();
  await desk.decide(taskId, "reject", "Lost.");
  desk.beforeReply = async () => {
    desk.beforeReply = async () => {};
    desk.adapter.failOverTo(replica);
    await desk.decide(taskId, "reject", "Kept.");
  };
  await desk.work(taskId);
  const journal = JSON.stringify((await desk.store.tasks.journal(taskId)).events);
  expect(desk.prompts.map((prompt) => /Lost|Kept/.exec(prompt)?.[0])).toEqual([undefined, "Lost", "Kept"]);
  expect([journal.includes("Reply 2."), journal.includes("Reply 3.")]).toEqual([false, true]);
});

describe("a call whose claim and result were lost", () => {
  beforeEach(async () => {
    await desk.decide(taskId, "approve");
    await losing(() => desk.work(taskId, 1));
    desk.asked.length = 0;
  });

  test("is not run again if its `reconcile` finds it", async () => {
    desk.reconcile = () => "happened";
    await desk.work(taskId);
    expect([desk.asked, await outcome()]).toEqual([
      ["reconcile"],
      { endings: 1, observations: ["found"], effects: ["done"] },
    ]);
  });

  test("runs only once `reconcile` has not found it after the lost try must have ended", async () => {
    desk.reconcile = () => "did_not_happen";
    await desk.work(taskId);
    desk.now += QUIET_MS - 1;
    await desk.work(taskId);
    expect(desk.asked).not.toContain("pay");
    desk.now += 1;
    await desk.work(taskId);
    expect(desk.asked.slice(-2)).toEqual(["reconcile", "pay"]);
    expect(await outcome()).toEqual({ endings: 1, observations: ["paid"], effects: ["done"] });
  });

  test("does not wait if the failover was long ago", async () => {
    desk.reconcile = () => "did_not_happen";
    desk.now += QUIET_MS;
    await desk.work(taskId);
    expect(desk.asked).toEqual(["reconcile", "pay"]);
  });

  test("waits for a person if `reconcile` cannot tell, and runs on their word", async () => {
    desk.reconcile = () => "unknown";
    await desk.work(taskId);
    const { status, effects } = await desk.stateOf(taskId);
    expect([status, effects[0]?.status, desk.asked.includes("pay")]).toEqual(["waiting", "in_doubt", false]);
    desk.now = effects[0]?.doubt?.quietAt ?? desk.now;
    const finding = { outcome: "did_not_happen", result: null, retry: true, by: "root", note: null } as const;
    for (const effect of effects)
      await desk.store.tasks.execute(taskId, {
        type: "resolve",
        effectId: effect.id,
        doubtId: doubtIdOf(effect),
        ...finding,
      });
    await desk.work(taskId);
    expect(await outcome()).toEqual({ endings: 1, observations: ["paid"], effects: ["done"] });
  });

  test("runs again if its tool has no `reconcile`", async () => {
    await desk.work(taskId);
    expect(desk.asked).toEqual(["pay"]);
  });
});

test("an old doubt that `reconcile` ends just after a failover says nothing of a retry that was lost", async () => {
  desk.reconcile = () => "did_not_happen";
  await desk.decide(taskId, "approve");
  await (await desk.holdInTool(taskId))({ kind: "timed_out", message: "Too slow." });
  desk.now += QUIET_MS;
  await losing(async () => {
    await desk.work(taskId, 1);
    await desk.holdInTool(taskId);
  });
  desk.now++;
  desk.asked.length = 0;
  await desk.work(taskId);
  expect(desk.asked).not.toContain("pay");
});

test("a task that began after the failover is not asked about", async () => {
  desk.reconcile = () => "happened";
  await losing(async () => {});
  const fresh = await desk.parked();
  await desk.decide(fresh, "approve");
  await desk.work(fresh);
  expect(desk.asked).toEqual(["pay"]);
});
