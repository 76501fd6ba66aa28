import { holdersOfOtherSpellings, ledgerKey, MAX_EARLIER_TASKS, mintTaskId, Shared, threadOf } from "@rienda/core";
import { History } from "@rienda/engine/history/history";
import { Writer } from "@rienda/engine/history/writer";
import type { Adapter, Commit, Listed } from "@rienda/engine/ports";
import { upgradeStoredKeys } from "@rienda/engine/store/stored-keys";
import { listStoredConflicts, listUnfinishedOfTriggers } from "@rienda/engine/store/upgrade";
import { expect } from "vitest";
import {
  asking,
  busyTask,
  type ContractTest,
  cancellation,
  creation,
  dueNow,
  eventless,
  HOUR_MS,
  holder,
  isTaken,
  land,
  QUIET,
  relyingOn,
  scanAll,
  share,
  usedOf,
  written,
} from "./bench.ts";

const THREAD = threadOf({ owner: "shop", threadId: "chat" }) ?? "";
const DATE = new Date().toISOString().slice(0, 10);

/** A commit that ends a task, and writes something of every kind. */
function writingEverything(latest: Commit): Commit {
  return {
    ...cancellation(latest),
    ...{ sharedKeys: new Map([["key", holder("eff_new")]]), watch: ["watched"], shares: [share("call_new", 5)] },
    ...{ idempotency: { take: "request" }, totals: [{ date: DATE, figure: "steps", amount: 2 }] },
    dueAt: Date.now() - HOUR_MS,
  };
}

/** All that such a commit can change. Notifications are taken for no time, so that looking changes nothing. */
async function everything(adapter: Adapter, taskId: string): Promise<object> {
  const { tasks, records, outbox } = adapter;
  await tasks.wake("watched");
  const limits = [{ bucket: "bucket", since: Date.now() - HOUR_MS }];
  return {
    state: (await tasks.read(taskId)).state,
    journal: await tasks.journal(taskId, 0),
    around: await tasks.look({ keys: ["key"], limits, line: { thread: THREAD, taskId }, idempotencyKey: "request" }),
    due: await dueNow(adapter),
    finished: await tasks.due("finished", -HOUR_MS, 0, 10),
    cancelled: await records.count("tasks", "cancelled"),
    listed: await scanAll(adapter, "tasks"),
    totals: await records.totals([DATE]),
    notified: (await outbox.takeNotifications(10, -HOUR_MS)).length,
  };
}

export function commits(test: ContractTest): void {
  test("a task that does not exist has no state and no journal, and a read gives the store's time", async ({ one }) => {
    const { now, ...rest } = await one.tasks.read(mintTaskId());
    expect(rest).toEqual({ state: undefined, configVersion: "" });
    expect(Number.isInteger(now) && Math.abs(now - Date.now()) < HOUR_MS / 4).toBe(true);
    expect(await one.tasks.journal(mintTaskId(), 0)).toEqual({ events: [], bytes: 0 });
    expect([one.isConnected, await one.fullness(), one.isUnavailable(new Error("A bug."))]).toEqual([
      true,
      undefined,
      false,
    ]);
  });

  test("what one adapter commits, another reads, in any slice of the journal", async ({ one, other }) => {
    const created = creation();
    const asked = await land(one, created, asking(created, [{}, {}]));
    const events = [...created.events, ...asked.events];
    const slice = (afterSeq: number, count?: number) => other.tasks.journal(created.taskId, afterSeq, count);
    expect((await other.tasks.read(created.taskId)).state).toEqual(asked.state);
    expect((await slice(0)).events).toEqual(events);
    expect((await slice(1, 2)).events).toEqual(events.slice(1, 3));
    expect((await slice(2, 100)).events).toEqual(events.slice(2));
    for (const empty of [await slice(events.length), await slice(0, 0)])
      expect(empty).toEqual({ events: [], bytes: 0 });
    expect((await slice(0, 1)).bytes).toBeGreaterThan(0);
    expect((await slice(0, 1)).bytes + (await slice(1)).bytes).toBe((await slice(0)).bytes);
  });

  test("one commit can hold ten thousand events", async ({ one }) => {
    const created = creation();
    const events = Array.from({ length: 10_000 }, (_, at) => ({ ...created.events[0], seq: at + 1 }));
    await land(one, { ...created, events, state: { ...created.state, seq: events.length } } as Commit);
    const stored = await one.tasks.journal(created.taskId, 0);
    expect(stored.events.map(({ seq }) => seq)).toEqual(events.map(({ seq }) => seq));
  });

  test("what was read or committed can be changed without changing what is stored", async ({ one }) => {
    const { state } = await land(one, creation());
    state.metadata.changed = true;
    Object.assign((await one.tasks.read(state.id)).state?.metadata ?? {}, { changed: true });
    expect((await one.tasks.read(state.id)).state?.metadata).toEqual({});
  });

  test("a commit with no events leaves the state as it is, and stores the rest", async ({ one }) => {
    const created = await land(one, { ...creation(), dueAt: null });
    await land(one, eventless(created, { state: { ...created.state, owner: "nobody" }, dueAt: 0 }));
    expect((await one.tasks.read(created.taskId)).state).toEqual(created.state);
    expect(await dueNow(one)).toEqual([created.taskId]);
    await land(one, cancellation(created));
    expect(await isTaken(one, eventless(created))).toBe(false);
  });

  const since = Date.now() - HOUR_MS / 2;
  const broken: Record<string, (commit: Commit) => Commit> = {
    "the journal is longer": (commit) => relyingOn(commit, { seq: commit.conditions.seq - 1 }),
    "the journal is shorter": (commit) => relyingOn(commit, { seq: commit.conditions.seq + 1 }),
    "the journal is as long, with another head": (commit) => relyingOn(commit, { head: "0".repeat(64) }),
    "the task must not exist": (commit) => relyingOn(commit, { seq: 0, head: "" }),
    "a free key has been taken": (commit) => relyingOn(commit, { sharedKeys: new Map([["held", null]]) }),
    "a held key has been freed": (commit) => relyingOn(commit, { sharedKeys: new Map([["key", holder("eff_old")]]) }),
    "the second key's holder has moved on": (commit) =>
      relyingOn(commit, {
        sharedKeys: new Map([
          ["key", null],
          ["held", holder("eff_old", { status: "in_doubt" })],
        ]),
      }),
    "the second limit has grown past its ceiling": (commit) =>
      relyingOn(commit, {
        ceilings: [
          { bucket: "unused", since, units: 0 },
          { bucket: "bucket", since, units: 9 },
        ],
      }),
    "the idempotency key is taken": (commit) => ({ ...commit, idempotency: { take: "taken" } }),
  };
  for (const [condition, spoil] of Object.entries(broken)) {
    test(`nothing at all is written if ${condition}`, async ({ one, other }) => {
      const created = await land(one, {
        ...creation({ threadId: "chat" }),
        ...{ sharedKeys: new Map([["held", holder("eff_old")]]), shares: [share("call_old", 10)] },
        idempotency: { take: "taken" },
      });
      await land(one, eventless(created));
      const heard: (string | undefined)[] = [];
      using subscription = other.hints.subscribe("news", (message) => heard.push(message));
      await subscription.ready;
      const before = await everything(other, created.taskId);

      const refused = { ...spoil(writingEverything(created)), hints: [{ channel: "news", message: "refused" }] };
      expect(await isTaken(one, refused)).toBe(false);
      expect(await everything(other, created.taskId)).toEqual(before);

      await land(one, { ...writingEverything(created), hints: [{ channel: "news", message: "stored" }] });
      await expect.poll(() => heard.filter(Boolean)).toEqual(["stored"]);
    });
  }

  test("a task that does not exist takes no commit but its first", async ({ one }) => {
    const created = creation();
    expect(await isTaken(one, cancellation(created))).toBe(false);
    expect((await one.tasks.read(created.taskId)).state).toBeUndefined();
  });

  test("a commit whose conditions all hold is stored whole", async ({ one, other }) => {
    const old = { sharedKeys: new Map([["key", holder("eff_old")]]), shares: [share("call_old", 10)] };
    const created = await land(one, { ...creation({ threadId: "chat" }), ...old, totals: [] });
    const ceilings = [{ bucket: "bucket", since, units: 10 }];
    const { sharedKeys } = await other.tasks.look({ keys: ["key", "free"] });
    const { state, taskId } = await land(one, relyingOn(writingEverything(created), { sharedKeys, ceilings }));
    expect(await everything(other, taskId)).toMatchObject({
      ...{ state, due: [taskId], finished: [taskId], cancelled: 1, listed: [state], notified: 1 },
      around: {
        sharedKeys: new Map([["key", holder("eff_new")]]),
        used: [15],
        firstInLine: null,
        idempotentTask: taskId,
      },
      totals: [{ steps: 2 }],
    });
  });

  test("a commit that is sent again is recognised, although it has broken its own conditions", async ({
    one,
    other,
  }) => {
    const created = await land(one, creation({ threadId: "chat" }));
    const commit = await land(one, relyingOn(writingEverything(created), { sharedKeys: new Map([["key", null]]) }));
    const before = await everything(one, created.taskId);
    expect(await isTaken(other, commit)).toBe(true);
    expect(await isTaken(other, { ...commit, id: "another" })).toBe(false);
    // Once the task has moved on, either answer will do: a conflict only means deciding again.
    await isTaken(other, created);
    expect(await everything(one, created.taskId)).toEqual(before);
  });

  test("a key is free until it is held, and again once it is given up", async ({ one }) => {
    const done = holder("eff_a", { status: "done", result: { paid: 1 }, expiresAt: Date.now() + HOUR_MS });
    const held = await land(one, { ...creation(), sharedKeys: new Map([["a", done]]) });
    const sharedKeys = async () => Object.fromEntries((await one.tasks.look({ keys: ["a", "b"] })).sharedKeys);
    expect(await sharedKeys()).toEqual({ a: done, b: null });
    await land(one, { ...cancellation(held), sharedKeys: new Map([["a", null]]) });
    expect(await sharedKeys()).toEqual({ a: null, b: null });
  });

  test("a key whose holder has expired can be taken on the strength of what was read", async ({ one }) => {
    const expired = holder("eff_a", { status: "done", expiresAt: Date.now() - HOUR_MS });
    await land(one, { ...creation(), sharedKeys: new Map([["key", expired]]) });
    const { sharedKeys } = await one.tasks.look({ keys: ["key"] });
    expect([null, expired]).toContainEqual(sharedKeys.get("key"));
    await land(one, { ...relyingOn(creation(), { sharedKeys }), sharedKeys: new Map([["key", holder("eff_b")]]) });
    expect((await one.tasks.look({ keys: ["key"] })).sharedKeys.get("key")).toEqual(holder("eff_b"));
  });

  test("a limit sums the shares that were reserved after a time, each bucket for itself", async ({ one }) => {
    const at = Date.now() - 1000;
    const shares = [1, 10, 100].map((units, index) => share(`call_${index}`, units, { at: at + index }));
    await land(one, { ...creation(), shares: [...shares, share("call_0", 7, { bucket: "second" })] });
    const limits = ["second", "unused", "bucket"].map((bucket) => ({ bucket, since: at - 1 }));
    expect((await one.tasks.look({ limits })).used).toEqual([7, 0, 111]);
    await land(one, relyingOn(creation(), { ceilings: [{ bucket: "bucket", since: at, units: 110 }] }));
    expect([await usedOf(one, at), await usedOf(one, at + 1), await usedOf(one, at + 2)]).toEqual([110, 100, 0]);
  });

  test("shares move in order, and a repeated move counts once", async ({ one }) => {
    const [reserve, release] = [share("call_a", 10), share("call_a", 10, { move: "release" })];
    const usedAfter = async (...shares: Commit["shares"]) => {
      await land(one, { ...creation(), shares });
      return usedOf(one);
    };
    expect(await usedAfter(release, share("call_b", 1), share("call_c", 0))).toBe(1);
    expect(await usedAfter(reserve, reserve)).toBe(11);
    expect(await usedAfter({ ...reserve, at: reserve.at + 1 })).toBe(11);
    expect(await usedAfter(release, release)).toBe(1);
    expect(await usedAfter(reserve, release)).toBe(1);
    expect(await usedAfter(release, reserve)).toBe(11);
  });

  test("a share that has left its window gives nothing back, and can be reserved anew", async ({ one }) => {
    const old = { at: Date.now() - 2 * HOUR_MS };
    await land(one, { ...creation(), shares: [share("call_a", 10, old), share("call_b", 20, old)] });
    await land(one, { ...creation(), shares: [share("call_c", 1), share("call_a", 10, { move: "release" })] });
    expect(await usedOf(one)).toBe(1);
    await land(one, { ...creation(), shares: [share("call_b", 20)] });
    expect(await usedOf(one)).toBe(21);
  });

  test("a bucket that is kept past its window still has its shares for a longer one", async ({ one }) => {
    await land(one, { ...creation(), shares: [share("call_a", 10, { windowMs: 1, keepMs: HOUR_MS })] });
    const writtenAt = Date.now();
    await expect.poll(() => Date.now() - writtenAt).toBeGreaterThan(2);
    expect(await usedOf(one)).toBe(10);
  });

  test("the keys that earlier formats stored are found by their other spellings", async ({ one, other }) => {
    const commits = busyTask();
    const [effect] = written("effects", commits) as [Listed["effects"]];
    const keyOf = (at: number) => ({ tool: effect.tool, key: `P-${at}` });
    const held = Array.from({ length: 120 }, (_, at) => ({ ...effect, ...keyOf(at), id: `${effect.id}_${at}` }));
    const records = held.map((after) => ({ collection: "effects" as const, before: undefined, after }));
    // The first key has since been freed.
    const sharedKeys = new Map(held.slice(1).map(({ id, tool, key }) => [ledgerKey(tool, key), holder(id)]));
    await land(one, ...commits, { ...cancellation(commits.at(-1) as Commit), records, sharedKeys });

    await Promise.all(
      [one, other].map((adapter) =>
        upgradeStoredKeys(adapter, new Writer(adapter, new History({ adapter, leaseMs: 1000, log: QUIET }))),
      ),
    );
    const respelled = held.map(({ tool, key }) => ({ tool, key: `${key.toLowerCase()} ` }));
    const asked = new Shared({ keys: new Map() }, Date.now());
    for (const keyed of respelled) holdersOfOtherSpellings(asked, keyed);
    const found = new Shared({ keys: (await one.tasks.look({ keys: asked.unread.keys })).sharedKeys }, Date.now());
    expect(respelled.map((keyed) => holdersOfOtherSpellings(found, keyed))).toEqual([
      [],
      ...held.slice(1).map(({ id }) => [id]),
    ]);
    expect(await one.records.count("tasks", "queued")).toBe(0);
  });

  test("a conflict that an earlier format stored is listed as open", async ({ one }) => {
    const commits = busyTask();
    const [effect] = written("effects", commits) as [Listed["effects"]];
    const stored = { ...effect, status: "done", conflicts: [{ outcome: "did_not_happen", result: null, at: 1 }] };
    // As in those formats, the stored text has the conflict and the indexes do not.
    const after = { ...effect, status: "done" as const, toJSON: () => stored };
    const records = [{ collection: "effects" as const, before: effect, after }];
    await land(one, ...commits, { ...cancellation(commits.at(-1) as Commit), records });
    const { state } = await one.tasks.read(effect.taskId);

    await listStoredConflicts(one, new Writer(one, new History({ adapter: one, leaseMs: 1000, log: QUIET })));
    const open = await one.records.scan("effects", { where: [["conflict", "open"]], order: "oldest", count: 10 });
    expect([open.records, (await one.tasks.read(effect.taskId)).state]).toEqual([[stored], state]);
  });

  test("a trigger's unfinished task that an earlier format stored is listed, until it ends", async ({ one }) => {
    const created = creation();
    const state = { ...created.state, owner: "trigger:nightly" };
    // As in that format, the stored state has the trigger's name and the index of unfinished tasks does not.
    await land(one, { ...created, state });
    const where = [["unfinishedOfTrigger", state.owner]] as [string, string][];
    const listed = async () => (await one.records.scan("tasks", { where, order: "oldest", count: 10 })).records;

    await listUnfinishedOfTriggers(one, new Writer(one, new History({ adapter: one, leaseMs: 1000, log: QUIET })));
    expect(await listed()).toEqual([state]);
    await land(one, cancellation({ ...created, state }));
    expect(await listed()).toEqual([]);
  });

  test("a commit that has not looked at every wait keeps a wake-up, and no other due time", async ({ one }) => {
    const created = await land(one, { ...creation(), watch: ["watched"], dueAt: Date.now() - HOUR_MS });
    for (const dueAt of [Date.now() + HOUR_MS, null]) {
      await land(one, eventless(created, { dueAt, keepsWakeUp: true }));
      expect(await dueNow(one)).toEqual([]);
      await one.tasks.wake("watched");
      await land(one, eventless(created, { dueAt, keepsWakeUp: true }));
      expect(await dueNow(one)).toEqual([created.taskId]);
      await land(one, eventless(created, { dueAt: Date.now() - HOUR_MS }));
    }
  });

  test("the largest shares add up exactly", async ({ one }) => {
    await land(one, { ...creation(), shares: [share("call_a", 2e15), share("call_b", 2e15 - 1), share("call_c", 2)] });
    expect(await usedOf(one)).toBe(4e15 + 1);
    const under = (units: number) => relyingOn(creation(), { ceilings: [{ bucket: "bucket", since, units }] });
    expect([await isTaken(one, under(4e15)), await isTaken(one, under(4e15 + 1))]).toEqual([false, true]);
  });

  test("a freed idempotency key passes to another task, and only the one that has it can free it", async ({ one }) => {
    const owner = async () => (await one.tasks.look({ idempotencyKey: "request" })).idempotentTask;
    expect(await owner()).toBeNull();
    const first = await land(one, { ...creation(), idempotency: { take: "request" } });
    await land(one, eventless(first, { idempotency: { free: "request" } }));
    const second = await land(one, { ...creation(), idempotency: { take: "request" } });
    await land(one, eventless(first, { idempotency: { free: "request" } }));
    expect(await owner()).toBe(second.taskId);
    await land(one, eventless(second, { idempotency: { free: "request" } }));
    expect(await owner()).toBeNull();
  });

  test("a line is in the order of joining, and its first task is told who has left it", async ({ one }) => {
    const now = Date.now();
    const [a, b, c, d] = [0, 1, 2, 3].map((at) => creation({ threadId: "chat" }, now + at)) as [Commit, ...Commit[]];
    const lineFor = async (commit?: Commit) => {
      const { firstInLine, earlier } = await one.tasks.look({ line: { thread: THREAD, taskId: commit?.taskId ?? "" } });
      return [firstInLine, earlier];
    };
    if (!b || !c || !d) throw new Error("There are four.");
    expect(await lineFor(a)).toEqual([null, []]);
    await land(one, a, b, d, c, creation({ threadId: "chat", owner: "another" }));
    expect(await lineFor(a)).toEqual([a.taskId, []]);
    await land(one, cancellation(a), cancellation(b));
    expect([await lineFor(d), await lineFor(c)]).toEqual([
      [d.taskId, [a.taskId, b.taskId]],
      [d.taskId, []],
    ]);
    await land(one, cancellation(c), cancellation(d));
    expect(await lineFor()).toEqual([null, []]);
  });

  test("only the latest tasks of a long thread are given, however many wait behind", async ({ one }) => {
    const now = Date.now();
    const all = Array.from({ length: MAX_EARLIER_TASKS + 5 }, (_, at) => creation({ threadId: "chat" }, now + at));
    const ended = all.slice(0, -3);
    for (const commit of [...all, ...ended.map((created) => cancellation(created))]) await land(one, commit);
    const { earlier } = await one.tasks.look({ line: { thread: THREAD, taskId: all.at(-3)?.taskId ?? "" } });
    expect(earlier).toEqual(ended.slice(2).map(({ taskId }) => taskId));
  });
}
