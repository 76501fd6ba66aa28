import { freePort } from "@rienda/runner/free-port";
import { Child, call, calls, Folder, type Rig, SERVICES, TestRedis, until } from "@rienda/testing";
import { Redis } from "ioredis";
import { afterAll, expect, test } from "vitest";
import { ensureRedis } from "../../infra/toolchain/index.mjs";
import { heldTool, RECOVERY_PROJECT, release, submit } from "./recovery-bench.ts";
import { runsOf, tool, useRig } from "./workbench.ts";

const FILES = {
  ...RECOVERY_PROJECT,
  "tools/gated.js": heldTool("gated", 'effect: "irreversible", approval: true'),
  // Its first run is the first thing that it records, so a `reconcile` that is the second finds it.
  "tools/checked.js": tool(
    `effect: "irreversible", inputSchema: z.object({}),
    execute: (args, ctx) => (record("checked", args, ctx), "paid"),
    reconcile: (args, ctx) => record("reconcile", args, ctx) > 1 ? { outcome: "happened", result: "found" } : { outcome: "did_not_happen" }`,
  ),
};

const resources = new AsyncDisposableStack();
afterAll(() => resources.disposeAsync());
let rig: Rig;
let primary: TestRedis;
let replica: TestRedis;
let sentinel: Redis;

useRig(
  async () => {
    primary = resources.use(await TestRedis.start(["--repl-diskless-sync-delay", "0"]));
    replica = resources.use(await TestRedis.start(["--replicaof", "127.0.0.1", String(primary.port)]));
    await untilReplicated();
    const port = await freePort();
    // It fails over only when it is told to, however slow this machine is.
    const settings = [`monitor main 127.0.0.1 ${primary.port} 1`, "down-after-milliseconds main 600000"];
    const lines = ["bind 127.0.0.1", `port ${port}`, ...settings.map((line) => `sentinel ${line}`)];
    const folder = resources.use(new Folder({ "sentinel.conf": lines.join("\n") }));
    const watching = new Child(await ensureRedis(), ["sentinel.conf", "--sentinel"], { cwd: folder.path });
    await resources.use(watching).prints(/\+slave/);
    sentinel = resources.adopt(new Redis(port, "127.0.0.1"), (client) => client.disconnect());
    return {
      store: "redis",
      inProcess: "services and tools",
      files: FILES,
      env: { REDIS_URL: `redis+sentinel://127.0.0.1:${port}/main`, RIENDA_LEASE_MS: "3000" },
    };
  },
  (started) => {
    rig = started;
  },
);

async function untilReplicated(): Promise<void> {
  const mark = String(await primary.client.incr("mark"));
  await until("the replica to catch up", async () => (await replica.client.get("mark")) === mark);
}

async function decide(approvalId: string, decision: "approve" | "reject", note?: string): Promise<void> {
  await until("the decision", async () => (await rig.api.decide(approvalId, decision, { note })).status === 200);
}

async function parked(taskId: string): Promise<{ taskId: string; approvalId: string }> {
  return { taskId, approvalId: (await rig.api.pendingApproval(taskId)).id };
}

function toolsOf(taskId: string): string[] {
  return runsOf(rig, taskId).map((run) => run.tool);
}

async function riendasPause() {
  return until("Rienda's pause", async () => (await rig.api.list("/v1/pauses")).find(({ by }) => by === "rienda"));
}

test("a primary that restarts from its own disk has lost nothing, so nothing is paused or doubted", async () => {
  const { taskId, approvalId } = await parked(await submit(rig, call("checked")));
  await primary.restart();
  await decide(approvalId, "approve");
  expect([(await rig.api.finished(taskId)).status, toolsOf(taskId)]).toEqual(["succeeded", ["checked"]]);
  expect(await rig.api.list("/v1/pauses")).toEqual([]);
});

test("when Sentinel promotes a replica that missed commits, effects stop, and none runs twice", async () => {
  const answering = Promise.withResolvers<void>();
  const conversation = rig.model.always(async (seen) => {
    if (seen.calls.length === 0) return calls(call("pay"));
    await answering.promise;
    return { text: seen.calls[0]?.result ?? "" };
  });
  const slow = await parked(await submit(rig, call("gated")));
  const checked = await parked(await submit(rig, call("checked")));
  const cached = await parked((await rig.api.submit({ agent: "worker", input: conversation.input })).id);
  await untilReplicated();

  // With a user that the primary does not know, the replica can no longer follow it.
  await replica.client.config("SET", "masteruser", "nobody", "masterauth", "wrong");
  await primary.client.client("KILL", "TYPE", "REPLICA");
  for (const { approvalId } of [slow, checked]) await decide(approvalId, "approve");
  await decide(cached.approvalId, "reject", "lost-history");
  await rig.api.finished(checked.taskId);
  await until("the slow tool and the model", () => toolsOf(slow.taskId).length > 0 && conversation.requests.length > 1);

  await until("the failover to start", () => sentinel.call("SENTINEL", "FAILOVER", "main"));
  await until("the promotion", async () => (await replica.client.info("replication")).includes("role:master"));
  await primary.kill();
  const pause = await riendasPause();
  expect(pause.lostHistory).toMatchObject({
    signs: expect.arrayContaining(["promoted"]),
    openTasks: [slow.taskId, checked.taskId, cached.taskId],
  });

  for (const { approvalId } of [slow, checked]) await decide(approvalId, "approve");
  const fresh = await submit(rig, call("pay", { allowed: true }));
  for (const taskId of [slow.taskId, checked.taskId, fresh])
    await expect.poll(async () => (await rig.api.settled(taskId)).waitingOn).toEqual([{ type: "pause", id: pause.id }]);
  release(rig, slow.taskId);
  await until("the lost claim's result", () => rig.logs.includes("A tool ran under a claim that the store has lost"));

  // The model is still answering the lost history, whose turn has the very number that the new one gets.
  await decide(cached.approvalId, "reject", "kept-history");
  await until("the model to be asked again", () => conversation.requests.length > 2);
  answering.resolve();
  expect((await rig.api.finished(cached.taskId)).output).toContain("kept-history");

  await rig.api.ok("DELETE", `/v1/pauses/${pause.id}`);
  const doubt = await until("the doubt", async () => (await rig.api.effects(slow.taskId))[0]);
  expect(doubt).toMatchObject({ status: "in_doubt", doubt: { reason: expect.stringContaining("lost history") } });
  await rig.api.post(`/v1/effects/${doubt.id}/resolution`, { outcome: "happened", result: 1 });
  const outcomes = [slow.taskId, checked.taskId, fresh].map(async (taskId) => {
    await rig.api.finished(taskId);
    return [await rig.api.observations(taskId), toolsOf(taskId)];
  });
  expect(await Promise.all(outcomes)).toEqual([
    [[1], ["gated"]],
    [["found"], ["checked", "reconcile"]],
    [["paid"], ["pay"]],
  ]);
  expect(await rig.api.list("/v1/pauses")).toEqual([]);
});

test("a user with no dangerous commands is refused, and runs a gated task once someone vouches for the store", async () => {
  const { client, url } = rig.redis;
  await client.acl("SETUSER", "rienda", "on", ">secret", "~{rienda}:*", "&{rienda}:*", "+@all", "-@dangerous");
  rig.env.REDIS_URL = url.replace("//", "//rienda:secret@");
  await expect(rig.service("approvals").restart()).rejects.toThrow("may not run INFO");
  rig.env.RIENDA_ASSUME_DURABLE = "true";
  await Promise.all(SERVICES.map((name) => rig.service(name).restart()));
  const { taskId, approvalId } = await parked(await submit(rig, call("checked")));
  await decide(approvalId, "approve");
  expect([(await rig.api.finished(taskId)).status, toolsOf(taskId)]).toEqual(["succeeded", ["checked"]]);
  expect((await rig.api.send("GET", "/v1/overview")).status).toBe(200);
  const refusals = (await client.acl("LOG")) as string[][];
  expect(new Set(refusals.map((fields) => fields[fields.indexOf("object") + 1]))).toEqual(new Set(["info"]));
});
