import { setImmediate as settled } from "node:timers/promises";
import type { OwedJob } from "@rienda/core";
import { HandOffs } from "@rienda/engine";
import type { Clock } from "@rienda/engine/ports";
import { expect, test } from "vitest";
import { LEASE_MS } from "../../../packages/core/test/builders.ts";
import { Scheduler } from "../../simulation/scheduler.ts";
import { Desk } from "./desk.ts";

test("a slot that is freed is kept for another owner's waiting job, until the queue is seen empty", async () => {
  const desk = new Desk();
  const taskId = await desk.submit();
  const committed = await desk.store.tasks.read(taskId);
  const jobOf = (owner: string): OwedJob => ({
    ...{ kind: "call", taskId, subject: owner, seq: 1 },
    ...{ queue: "tools", owner, notBefore: desk.now },
  });

  const scheduler = new Scheduler();
  const clock: Clock = { ...desk.clock, after: (ms, call) => scheduler.after(ms, call) };
  async function timePasses(): Promise<void> {
    await settled();
    await scheduler.runFor(1000);
  }

  // On a real store a freed slot stays empty for a round trip. Here that lasts, since the consumer listens elsewhere.
  const real = desk.adapter.queues;
  const slowToTake = { ...real, consume: (_queue, slots, handle) => real.consume("elsewhere", slots, handle) };
  const handOffs = new HandOffs({ clock, leaseMs: LEASE_MS, log: console });
  const started = [];
  const firstEnds = Promise.withResolvers<void>();
  await using _consumer = handOffs.consume({ ...desk.adapter, queues: slowToTake }, "tools", 1, async ({ subject }) => {
    started.push(subject);
    await firstEnds.promise;
  });
  await timePasses();

  expect(["ana", "ben"].map((owner) => handOffs.start(jobOf(owner), committed))).toEqual([true, false]);
  await real.send([jobOf("ben")], desk.now);
  firstEnds.resolve();
  await timePasses();
  expect(await real.depth("tools")).toMatchObject({ waiting: 1, active: 0 });
  expect(handOffs.start(jobOf("cleo"), committed)).toBe(false);

  await using _anotherProcess = real.consume("tools", 1, async ({ subject }) => started.push(subject));
  await timePasses();
  expect(handOffs.start(jobOf("cleo"), committed)).toBe(true);
  expect(started).toEqual(["ana", "ben", "cleo"]);
});
