import type { OwedJob } from "@rienda/core";
import { channels, LATER, type TakenJob } from "@rienda/engine/ports";
import { expect } from "vitest";
import { busyTask, type ContractTest, cancellation, creation, HOUR_MS, land } from "./bench.ts";

function job(subject: string, more: Partial<OwedJob> = {}): OwedJob {
  return { kind: "call", queue: "work", owner: "shop", taskId: "task_a", subject, seq: 1, notBefore: 0, ...more };
}

export function signals(test: ContractTest): void {
  test("a hint reaches every listener of its channel, until that one stops listening", async ({ one, other }) => {
    const heard: string[] = [];
    const listen = (channel: string, name: string) =>
      other.hints.subscribe(channel, (message) => message && heard.push(`${name} ${message}`));
    expect(await one.hints.hasListeners("news")).toBe(false);
    const [first, second, elsewhere] = [listen("news", "first"), listen("news", "second"), listen("more", "elsewhere")];
    await Promise.all([first.ready, second.ready, elsewhere.ready]);
    const asked = ["none", "news", "other", "more"].map((channel) => one.hints.hasListeners(channel));
    expect(await Promise.all(asked)).toEqual([false, true, false, true]);
    one.hints.publish("news", "1");
    await expect.poll(() => heard.toSorted()).toEqual(["first 1", "second 1"]);

    first[Symbol.dispose]();
    one.hints.publish("news", "2");
    await expect.poll(() => heard.slice(2)).toEqual(["second 2"]);
    for (const subscription of [second, elsewhere]) subscription[Symbol.dispose]();
    await expect.poll(() => one.hints.hasListeners("news")).toBe(false);
  });

  test("whoever hears a commit's hint can read that commit", async ({ one, other }) => {
    const created = creation();
    const read = Promise.withResolvers<unknown>();
    using subscription = other.hints.subscribe(channels.task(created.taskId), (status) => {
      if (status) read.resolve(other.tasks.read(created.taskId).then(({ state }) => [status, state]));
    });
    await subscription.ready;
    await land(one, created);
    expect(await read.promise).toEqual([created.state.status, created.state]);
  });

  test("a long poll's channel hears only of the commit after which the task is no longer busy", async ({
    one,
    other,
  }) => {
    const commits = busyTask();
    const heard: string[] = [];
    const listen = (channel: string, name: string) =>
      other.hints.subscribe(channel, (status) => status && heard.push(`${name} ${status}`));
    using every = listen(channels.task(commits[0].taskId), "any");
    using rested = listen(channels.rested(commits[0].taskId), "rested");
    await Promise.all([every.ready, rested.ready]);
    await land(one, cancellation(await land(one, ...commits)));
    await expect.poll(() => heard.at(-1)).toBe("any cancelled");
    expect(heard.slice(-4)).toEqual(["any running", "any waiting", "rested waiting", "any cancelled"]);
    expect(heard.filter((hint) => hint.startsWith("rested"))).toHaveLength(1);
  });

  test("a member stays in its group until it leaves, or fails to say again that it is there", async ({
    one,
    other,
  }) => {
    const members = async () => (await other.presence.members("group")).toSorted();
    await one.presence.join("group", "renewed", 20);
    for (const member of ["renewed", "leaver"]) await one.presence.join("group", member, HOUR_MS);
    await one.presence.join("group", "silent", 20.5);
    await one.presence.join("another", "stranger", HOUR_MS);
    await expect.poll(members).toEqual(["leaver", "renewed"]);
    const leave = () => other.presence.leave("group", "leaver");
    expect([await leave(), await leave(), await members()]).toEqual([true, false, ["renewed"]]);
  });

  test("a job waits in its own queue, once however often it is sent, and not before its time", async ({
    one,
    other,
  }) => {
    // The sender's idea of the time counts, which is the store's.
    const now = 5 * HOUR_MS;
    const jobs = [job("a"), job("a", { seq: 2 }), job("b", { notBefore: now + 20 })];
    const never = [job("late", { notBefore: now + HOUR_MS }), job("c", { queue: "another" })];
    for (const { queues } of [one, other]) await queues.send([...jobs, ...never], now);
    await one.queues.send([], now);
    expect(await one.queues.depth("another")).toMatchObject({ waiting: 1, active: 0, delayed: 0 });

    const taken: TakenJob[] = [];
    await using consumer = other.queues.consume("work", 1, async (next) => taken.push(next));
    await consumer.ready;
    await expect.poll(() => one.queues.depth("work")).toEqual({ waiting: 0, active: 0, delayed: 1, lagSeconds: 0 });
    expect(taken).toHaveLength(3);
    for (const { kind, taskId, subject, seq } of jobs)
      expect(taken).toContainEqual({ kind, taskId, subject, seq, redelivered: false });
    await expect.poll(() => other.queues.isListening).toBe(true);
  });

  test("the owners of waiting jobs take turns, each with their oldest", async ({ one, other }) => {
    const of = (owner: string, count: number) => Array.from({ length: count }, (_, n) => job(owner + n, { owner }));
    const taken: string[] = [];
    await one.queues.send([...of("a", 6), ...of("b", 3), ...of("c", 1)], 0);
    expect(await one.queues.depth("work")).toMatchObject({ waiting: 10 });
    await using _consumer = other.queues.consume("work", 1, async ({ subject }) => taken.push(subject));
    await expect.poll(() => taken.length).toBe(10);
    const rounds = [taken.slice(0, 3), taken.slice(3, 5), taken.slice(5, 7), taken.slice(7)];
    expect(rounds.map((round) => round.toSorted().join(" "))).toEqual(["a0 b0 c0", "a1 b1", "a2 b2", "a3 a4 a5"]);
  });

  test("a consumer runs no more than its share, and finishes what it has when it is closed", async ({ one, other }) => {
    const [gate, ended] = [Promise.withResolvers<void>(), [] as string[]];
    const consumer = other.queues.consume("work", 2, ({ subject }) => gate.promise.then(() => ended.push(subject)));
    const jobs = ["a", "b", "c"].map((subject) => job(subject));
    await one.queues.send(jobs, 0);
    await expect.poll(() => one.queues.depth("work")).toMatchObject({ waiting: 1, active: 2 });
    await one.queues.send(jobs, 0);
    const closed = consumer[Symbol.asyncDispose]();
    gate.resolve();
    await closed;
    expect(ended).toHaveLength(2);
    expect(await one.queues.depth("work")).toMatchObject({ waiting: 1, active: 0 });
  });

  test("a consumer that has lent its slots leaves jobs to another, and takes them again once it has one back", async ({
    one,
    other,
  }) => {
    const [taken, gate] = [[] as string[], Promise.withResolvers<void>()];
    await using lender = one.queues.consume("work", 1, async ({ subject }) => taken.push(`lender ${subject}`));
    await one.queues.send([job("a")], 0);
    await expect.poll(() => one.queues.depth("work")).toMatchObject({ waiting: 0, active: 0 });
    await expect.poll(lender.hasFreeSlot).toBe(true);
    const slot = lender.lendSlot();
    expect(lender.hasFreeSlot()).toBe(false);

    await one.queues.send([job("b"), job("c")], 0);
    await using _other = other.queues.consume("work", 1, async ({ subject }) => {
      taken.push(`other ${subject}`);
      await gate.promise;
    });
    await expect.poll(() => one.queues.depth("work")).toMatchObject({ waiting: 1, active: 1 });
    slot[Symbol.dispose]();
    await expect.poll(() => taken.length).toBe(3);
    gate.resolve();
    expect(taken).toEqual(["lender a", "other b", "lender c"]);
  });

  test("a job that is put off comes back; one that throws is dropped, and can be sent again", async ({
    one,
    other,
  }) => {
    const taken: string[] = [];
    await using _consumer = other.queues.consume("work", 1, async ({ subject, redelivered }) => {
      taken.push(redelivered ? "redelivered" : subject);
      if (subject === "throws") throw new Error("A bug.");
      return taken.length === 1 ? LATER : undefined;
    });
    for (const subject of ["later", "throws", "throws", "later"]) {
      await one.queues.send([job(subject)], 0);
      await expect.poll(() => taken.at(-1)).toBe(subject);
      await expect.poll(() => one.queues.depth("work")).toMatchObject({ waiting: 0, active: 0, delayed: 0 });
    }
    await expect.poll(() => taken).toEqual(["later", "later", "throws", "throws", "later"]);
  });
}
