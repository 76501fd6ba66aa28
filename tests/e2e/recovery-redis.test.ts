import { call, type Replica, type Rig, SERVICES, until } from "@rienda/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TcpProxy } from "../chaos/proxy.ts";
import { hold, outcomeOf, RECOVERY_PROJECT, ranOnce, release, submit, untilToolEnded } from "./recovery-bench.ts";
import { useRig } from "./workbench.ts";

// These are about Redis as the store; recovery-postgres.test.ts has the other.
describe("when Redis goes away", () => {
  let rig: Rig;
  let proxy: TcpProxy;
  let worker: Replica;
  useRig({ store: "redis", files: RECOVERY_PROJECT, env: { RIENDA_LEASE_MS: "2000" }, services: [] }, (started) => {
    rig = started;
  });
  beforeAll(async () => {
    proxy = await TcpProxy.start(rig.redis.port);
    for (const name of SERVICES)
      await rig.prepare(name, name === "tool-worker" ? { env: { REDIS_URL: proxy.url } } : {});
    worker = rig.service("tool-worker");
  });
  afterAll(() => proxy[Symbol.dispose]());

  const answersTo = (path: string) =>
    Promise.all(rig.replicas.map(async ({ api }) => (await api.send("GET", path)).status));
  const untilAllReady = () => Promise.all(rig.replicas.map((replica) => replica.untilReady()));

  async function running() {
    for (const replica of rig.replicas) if (replica.lives.length === 0) replica.spawn();
    await untilAllReady();
  }

  test("services start without it, are alive but not ready, and take work once it comes", async () => {
    await rig.redis.kill();
    for (const replica of rig.replicas) replica.spawn();
    await Promise.all(rig.replicas.map(({ child }) => child.prints(/Redis cannot be reached/)));
    await expect.poll(() => answersTo("/healthz")).toEqual([200, 200, 200, 200]);
    expect(await answersTo("/readyz")).toEqual([503, 503, 503, 503]);

    await rig.redis.restart();
    await untilAllReady();
    expect(await rig.api.list("/v1/tools")).toMatchObject([{ name: "pay" }, { name: "send" }]);
    expect(await outcomeOf(rig, await submit(rig, call("pay", { allowed: true })))).toEqual(ranOnce("paid"));
    expect(rig.logs).not.toContain("RIENDA_ASSUME_DURABLE");
  });

  test("the API answers 503, a worker keeps its result, and everything goes on without a restart", async () => {
    await running();
    const parked = await submit(rig, call("pay"));
    const approval = await rig.api.pendingApproval(parked);
    const { taskId: active } = await hold(rig, "send");
    const tasks = (await rig.api.list("/v1/tasks")).length;

    await rig.redis.kill();
    const attemptsBefore = proxy.attempts;
    release(rig, active);
    await untilToolEnded(rig, active);
    const refused = [
      await rig.api.send("POST", "/v1/tasks", { agent: "worker", input: "Too early." }),
      await rig.api.send("GET", `/v1/tasks/${active}?wait=60`),
      await rig.api.decide(approval.id, "reject"),
    ];
    expect(refused).toMatchObject(Array(3).fill({ status: 503, body: { code: "store_unavailable" } }));
    expect(refused[0]?.headers.get("retry-after")).toBe("1");
    await expect.poll(() => answersTo("/readyz")).toEqual([503, 503, 503, 503]);
    expect(await answersTo("/healthz")).toEqual([200, 200, 200, 200]);
    // About ten seconds: past the lease, BullMQ's blocking wait, and the 20 tries after which ioredis gives up by default.
    await until("25 tries by each of the worker's three connections", () => proxy.attempts - attemptsBefore >= 75);

    await rig.redis.restart();
    await untilAllReady();
    expect(await outcomeOf(rig, active)).toEqual(ranOnce(1));
    expect((await rig.api.decide(approval.id, "approve")).status).toBe(200);
    expect(await outcomeOf(rig, parked)).toEqual(ranOnce("paid"));
    expect(await rig.api.list("/v1/tasks")).toHaveLength(tasks);
  });

  test.each(["effect.claimed", "effect.settled"])(
    "losing the reply to the commit of %s repeats nothing",
    async (event) => {
      await running();
      const lost = proxy.loseReply(`"${event}"`, 0);
      const taskId = await submit(rig, call("pay", { allowed: true }));
      await lost;
      expect(await outcomeOf(rig, taskId)).toEqual(ranOnce("paid"));
    },
  );

  test("a connection that falls silent without closing counts as lost, and is replaced", async () => {
    await running();
    const muted = proxy.mute('"effect.settled"');
    const taskId = await submit(rig, call("pay", { allowed: true }));
    await muted;
    process.kill(Number(rig.redis.pid), "SIGSTOP");
    try {
      await expect.poll(() => answersTo("/readyz")).toEqual([503, 503, 503, 503]);
    } finally {
      process.kill(Number(rig.redis.pid), "SIGCONT");
    }
    await untilAllReady();
    expect(await outcomeOf(rig, taskId)).toEqual(ranOnce("paid"));
    expect(await outcomeOf(rig, await submit(rig, call("pay", { allowed: true })))).toEqual(ranOnce("paid"));
  });

  test("a worker is not ready while the connection on which it waits for jobs is down", async () => {
    await running();
    proxy.refuses = true;
    await until("the worker to say that it is not ready", async () => {
      const clients = String(await rig.redis.client.client("LIST"));
      for (const [, id = ""] of clients.matchAll(/^id=(\d+) .* cmd=bzpopmin/gm)) {
        await rig.redis.client.client("KILL", "ID", id);
      }
      return (await worker.readiness()) === 503;
    });
    proxy.refuses = false;
    await untilAllReady();
    expect(await outcomeOf(rig, await submit(rig, call("pay", { allowed: true })))).toEqual(ranOnce("paid"));
  });
});
