import { call, type Replica, type Rig, SERVICES, serve, until } from "@rienda/testing";
import { afterEach, expect, test } from "vitest";
import {
  hold,
  NEVER_MS,
  outcomeOf,
  RECOVERY_PROJECT,
  ranOnce,
  release,
  revive,
  submit,
  untilToolEnded,
} from "./recovery-bench.ts";
import { callTool, runsOf, tool, useRig } from "./workbench.ts";

let rig: Rig;
useRig(
  {
    // Whatever a stopping service dropped would stay dropped, and a drain that hung would never end.
    env: { RIENDA_LEASE_MS: NEVER_MS, RIENDA_SHUTDOWN_MS: NEVER_MS },
    files: {
      ...RECOVERY_PROJECT,
      "tools/loud.js": tool(`effect: "read", inputSchema: z.object({}), execute: () =>
        new Promise((resolve) => process.stdout.write(("x".repeat(999) + "\\n").repeat(1000), resolve))`),
      "tools/slow.js": tool(`effect: "irreversible", approval: false, inputSchema: z.object({}),
        execute: (args, ctx) => (record("slow", args, ctx), new Promise((resolve) => setTimeout(resolve, 300, "sent")))`),
    },
  },
  (started) => {
    rig = started;
  },
);
afterEach(async () => {
  await revive(rig);
  await Promise.all(rig.replicas.map((replica) => replica.untilReady()));
});

async function beginToStop({ child }: Replica) {
  child.signal("SIGTERM");
  await child.prints(/Stopping\./);
}

async function loseStore() {
  await rig.store.kill();
  for (const replica of rig.replicas) await expect.poll(() => replica.readiness()).toBe(503);
}

test("a stopping worker takes no new job, finishes its effect, and exits", async () => {
  const { taskId, worker } = await hold(rig, "send");
  await beginToStop(worker);
  expect(await worker.readiness()).toBe(503);
  const next = await submit(rig, call("pay", { allowed: true }));
  await until("a job to wait", async () => (await rig.redis.jobsWaitingIn("tools-default")) === 1);

  release(rig, taskId);
  expect(await worker.child.exited).toBe(0);
  expect(await outcomeOf(rig, taskId)).toEqual(ranOnce(1));
  expect(runsOf(rig, next)).toEqual([]);
  await worker.restart();
  expect(await outcomeOf(rig, next)).toEqual(ranOnce("paid"));
});

test("while the store is away, idle services exit, and a worker stays until it has committed its result", async () => {
  const { taskId, worker } = await hold(rig, "send");
  await loseStore();
  await beginToStop(worker);
  release(rig, taskId);
  await untilToolEnded(rig, taskId);
  const idle = rig.replicas.filter((replica) => replica !== worker);
  expect(await Promise.all(idle.map(({ child }) => child.stop("SIGTERM")))).toEqual([0, 0, 0]);
  expect(worker.child.hasExited).toBe(false);

  await rig.store.restart();
  expect(await worker.child.exited).toBe(0);
  await revive(rig);
  expect(await outcomeOf(rig, taskId)).toEqual(ranOnce(1));
});

test.each([
  { store: "up", isAway: false },
  { store: "away", isAway: true },
])(
  "with the store $store, a worker that cannot finish sends its spans and exits at its deadline",
  async ({ isAway }) => {
    const exported: string[] = [];
    await using collector = await serve(({ body }) => {
      exported.push(body);
      return { status: 200, body: {} };
    });
    await rig.service("tool-worker").kill();
    const worker = await rig.add("tool-worker", {
      env: {
        RIENDA_SHUTDOWN_MS: "4000",
        OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
        OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
        OTEL_BSP_SCHEDULE_DELAY: NEVER_MS,
      },
    });
    await rig.api.finished(await submit(rig, call("pay", { allowed: true })));
    const { taskId } = await hold(rig, "send");
    if (isAway) await rig.store.kill();

    expect(await worker.child.stop("SIGTERM")).toBe(0);
    expect(worker.child.output).toContain("The shutdown deadline passed");
    await rig.remove(worker);
    if (isAway) await rig.store.restart();
    await expect.poll(() => exported.join()).toContain("execute_tool pay");
    await rig.service("api").untilReady();
    expect(await rig.api.effects(taskId)).toMatchObject([{ status: "running", tries: 1 }]);
  },
);

test.each(["stops reading", "goes away"])("a worker whose log's reader %s goes on working, and exits", async (fate) => {
  await rig.service("tool-worker").kill();
  const worker = await rig.add("tool-worker", { env: { RIENDA_SHUTDOWN_MS: "2000" } });
  const { process: child } = worker.child;
  child.stdout?.pause();
  await callTool(rig, "loud");
  if (fate === "goes away") child.stdout?.destroy();
  expect((await callTool(rig, "slow")).output).toBe("sent");

  worker.child.signal("SIGTERM");
  await expect.poll(() => child.exitCode).toBe(0);
  child.stdout?.destroy();
  await rig.remove(worker);
});

test("a rolling restart under load puts nothing in doubt, and repeats no model call", async () => {
  let isRolling = true;
  let finished = 0;
  const taskIds: string[] = [];
  // A request that meets a stopping API is sent again, as a load balancer would do.
  const insist = <Body>(method: string, path: string, body?: object, headers?: Record<string, string>) =>
    until(`an answer to ${path}`, async () => {
      const answer = await rig.api.send<Body>(method, path, body, headers);
      return answer.status < 300 && answer.body;
    });
  const scripts: ReturnType<typeof rig.model.script>[] = [];
  const load = Array.from({ length: 6 }, async () => {
    while (isRolling) {
      const script = rig.model.script({ calls: [call("slow"), call("pay")] });
      const { input } = script;
      let task = await insist<{ id: string; status: string; waitingOn: { id: string }[] }>(
        "POST",
        "/v1/tasks",
        { agent: "worker", input },
        { "idempotency-key": input },
      );
      scripts.push(script);
      taskIds.push(task.id);
      while (!["succeeded", "failed"].includes(task.status)) {
        for (const { id } of task.waitingOn)
          await insist("POST", `/v1/approvals/${id}/decision`, { decision: "approve" });
        task = await insist("GET", `/v1/tasks/${task.id}?wait=5`);
      }
      finished++;
    }
  });

  for (const name of SERVICES) {
    const old = rig.service(name);
    await rig.add(name);
    const before = finished;
    await until("the load to flow", () => finished > before);
    expect(await old.child.stop("SIGTERM")).toBe(0);
    await rig.remove(old);
  }
  isRolling = false;
  await Promise.all(load);

  const clean = { status: "succeeded", observations: ["sent", "paid"], runs: 2, doubts: 0 };
  for (const taskId of taskIds) expect(await outcomeOf(rig, taskId)).toEqual(clean);
  expect(new Set(scripts.map(({ requests }) => requests.length))).toEqual(new Set([2]));
});
