import { call, calls, type Rig, until } from "@rienda/testing";
import { afterEach, expect, test } from "vitest";
import { heldTool, hold, outcomeOf, RECOVERY_PROJECT, ranOnce, release, revive, submit } from "./recovery-bench.ts";
import { errorOf, runsOf, tool, useRig } from "./workbench.ts";

const LEASE_MS = 1000;
const SLOTS = 3;

let rig: Rig;
useRig(
  {
    services: ["all"],
    env: { RIENDA_LEASE_MS: String(LEASE_MS), RIENDA_CONCURRENCY: String(SLOTS), SHOP_KEY: "shop-secret" },
    files: {
      ...RECOVERY_PROJECT,
      "tools/look.js": heldTool("look", 'effect: "read"'),
      "tools/far.js": heldTool("far", 'effect: "read", pool: "far"'),
      "tools/variables.js": tool(`effect: "read", env: ["SHOP_KEY"], inputSchema: z.object({}),
        execute: () => ({ pid: process.pid, names: Object.keys(process.env) })`),
    },
  },
  (started) => {
    rig = started;
  },
);
afterEach(async () => {
  for (const replica of rig.replicas.slice(1)) await rig.remove(replica);
  await revive(rig);
});

/** BullMQ counts every job that a queue was ever given. */
async function jobsEverQueued(): Promise<number> {
  const counters = ["steps", "tools-default", "approvals"].map((name) => `{rienda}:q:${name}:id`);
  return (await rig.redis.client.mget(counters)).reduce((sum, count) => sum + Number(count), 0);
}

function untilCallIsQueued(taskId: string): Promise<unknown> {
  const itsJob = `{rienda}:q:tools-default:${taskId.replace("task", "call")}*`;
  return until("its job to be queued", async () => (await rig.redis.client.keys(itsJob)).length > 0);
}

/** A task whose model takes its time over the first reply, and then makes these calls. */
async function heldAtTheModel(...made) {
  const [asked, answer] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const script = rig.model.script(async () => {
    asked.resolve();
    await answer.promise;
    return calls(...made);
  });
  const { id } = await rig.api.submit({ agent: "worker", input: script.input });
  await asked.promise;
  return { id, script, answer: answer.resolve };
}

test("a gated call is parked, approved and run once, without a job on any queue", async () => {
  // Hand-offs begin only once the queues have been seen empty, so the first tasks may still use them.
  await expect
    .poll(async () => {
      const before = await jobsEverQueued();
      const taskId = await submit(rig, call("pay"));
      const approval = await rig.api.pendingApproval(taskId);
      expect(runsOf(rig, taskId)).toEqual([]);
      await rig.api.decide(approval.id, "approve");
      expect(await outcomeOf(rig, taskId)).toEqual(ranOnce("paid"));
      return (await jobsEverQueued()) - before;
    })
    .toBe(0);
});

test("a tool has its own process, and only the variables that it names", async () => {
  const taskId = await submit(rig, call("variables"));
  await rig.api.finished(taskId);
  const [{ pid, names }] = await rig.api.observations(taskId);
  expect(pid).not.toBe(rig.service("all").child.process.pid);
  expect(names.filter((name) => name in rig.env)).toEqual(["SHOP_KEY"]);
});

test("a pause and a disabled tool count for a task that was handed off before them", async () => {
  const paused = await heldAtTheModel(call("pay", { allowed: true }));
  const pause = await rig.api.post("/v1/pauses", { reason: "The bank is down." });
  paused.answer();
  expect(await rig.api.settled(paused.id)).toMatchObject({ waitingOn: [{ type: "pause", id: pause.id }] });
  expect(runsOf(rig, paused.id)).toEqual([]);
  await rig.api.ok("DELETE", `/v1/pauses/${pause.id}`);
  expect(await outcomeOf(rig, paused.id)).toEqual(ranOnce("paid"));

  const disabled = await heldAtTheModel(call("look"));
  release(rig, disabled.id);
  await rig.cli("tools", "disable", "look");
  disabled.answer();
  await rig.api.finished(disabled.id);
  await rig.cli("tools", "enable", "look");
  expect(await rig.api.observations(disabled.id)).toEqual([errorOf("denied", "switched off")]);
  expect(runsOf(rig, disabled.id)).toEqual([]);
});

// Both calls have one owner, whose oldest job comes first. Another owner's might rightly be next in the queue.
test("a call that finds a slot just freed does not pass one that waits in the queue", async () => {
  const held = [];
  for (let slot = 0; slot < SLOTS; slot++) held.push((await hold(rig, "look")).taskId);
  const queued = await submit(rig, call("look"));
  await untilCallIsQueued(queued);

  const later = await heldAtTheModel(call("look"));
  release(rig, held[0]);
  later.answer();
  const next = await until("a call to take the slot", () =>
    [later.id, queued].find((id) => runsOf(rig, id).length > 0),
  );
  const all = [...held, queued, later.id];
  for (const id of all) release(rig, id);
  await Promise.all(all.map((id) => rig.api.finished(id)));
  expect(next).toBe(queued);
});

test("while its slots are full, it leaves a queued call to a worker that is free", async () => {
  const held = [];
  for (let slot = 0; slot < SLOTS; slot++) held.push((await hold(rig, "look")).taskId);
  const queued = await submit(rig, call("look"));
  release(rig, queued);
  await untilCallIsQueued(queued);
  await rig.add("tool-worker");
  expect(await outcomeOf(rig, queued)).toEqual(ranOnce(1));
  for (const id of held) expect(await rig.api.observations(id)).toEqual([]);
  for (const id of held) release(rig, id);
  await Promise.all(held.map((id) => rig.api.finished(id)));
});

test("another pool's call goes through its queue, to that pool's worker", async () => {
  const far = await rig.add("tool-worker", { args: ["--pool", "far"] });
  const { taskId, worker } = await hold(rig, "far");
  release(rig, taskId);
  expect(await outcomeOf(rig, taskId)).toEqual(ranOnce(1));
  expect(worker).toBe(far);
});

test("a model call that outlasts the lease is not made again by a replica that sweeps beside it", async () => {
  await rig.add("orchestrator");
  const { id, script, answer } = await heldAtTheModel(call("pay", { allowed: true }));
  const dueTimes = new Set();
  await until(
    "the task to be swept after its first mark has lapsed",
    async () => dueTimes.add(await rig.stored.dueAt(id)).size > 5,
  );
  answer();
  expect(await outcomeOf(rig, id)).toEqual(ranOnce("paid"));
  expect(script.requests).toHaveLength(2);
});

test("after kill -9, a handed-off read runs again, and a handed-off effect is in doubt", async () => {
  const [read, effect] = [await hold(rig, "look"), await hold(rig, "send")];
  await rig.service("all").restart();
  release(rig, read.taskId, [2]);
  expect(await outcomeOf(rig, read.taskId)).toEqual({ status: "succeeded", observations: [2], runs: 2, doubts: 0 });
  await expect.poll(() => rig.api.effects(effect.taskId)).toMatchObject([{ status: "in_doubt" }]);
  expect(runsOf(rig, effect.taskId)).toHaveLength(1);
});

test("SIGTERM waits for a handed-off effect, and leaves the next turn to the next process", async () => {
  const { taskId, worker } = await hold(rig, "send");
  worker.child.signal("SIGTERM");
  await worker.child.prints(/Stopping\./);
  release(rig, taskId);
  expect(await worker.child.exited).toBe(0);
  await worker.restart();
  expect(await outcomeOf(rig, taskId)).toEqual(ranOnce(1));
});

test("while the store is away it is not ready and refuses at once, and it keeps a tool's result", async () => {
  const { taskId, worker } = await hold(rig, "send");
  await rig.store.kill();
  await expect.poll(() => worker.readiness()).toBe(503);
  expect(await rig.api.send("POST", "/v1/tasks", { agent: "worker", input: "Hi" })).toMatchObject({ status: 503 });
  release(rig, taskId);
  await rig.store.restart();
  await worker.untilReady();
  expect(await outcomeOf(rig, taskId)).toMatchObject({ status: "succeeded", observations: [1], runs: 1 });
});
