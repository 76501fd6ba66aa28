import { chmodSync, cpSync } from "node:fs";
import { call, Folder, Rig, type RigOptions, runRienda, TestPostgres, until } from "@rienda/testing";
import { describe, expect, test } from "vitest";
import { RECOVERY_PROJECT, submit } from "./recovery-bench.ts";
import { runsOf } from "./workbench.ts";

// A store that could forget a claim, has gone back in time, or is not the one that the other services use.

const IN_PROCESS: RigOptions = { inProcess: "services and tools", files: RECOVERY_PROJECT };

test.each([
  { args: ["--appendonly", "no", "--maxmemory-policy", "allkeys-lru"], cause: /is allkeys-lru.*appendonly is off/ },
  { args: ["--appendfsync", "everysec"], cause: /appendfsync is everysec/ },
  { args: ["--no-appendfsync-on-rewrite", "yes"], cause: /no-appendfsync-on-rewrite is yes/ },
  { args: ["--rename-command", "CONFIG", ""], cause: /appendfsync cannot be read/ },
])("a Redis with $args is refused untouched, unless someone vouches for it", async ({ args, cause }) => {
  await using rig = await Rig.start({ store: "redis", redisArgs: args, services: [], inProcess: "services" });
  const refusal = { message: expect.stringMatching(cause), remedy: expect.stringMatching(/ElastiCache.*PostgreSQL/) };
  await expect(rig.add("approvals")).rejects.toMatchObject(refusal);
  expect(await rig.redis.client.keys("*")).toEqual([]);
  await rig.add("approvals", { env: { RIENDA_ASSUME_DURABLE: "true" } });
});

test("`rienda start` exits 1 on a PostgreSQL whose fsync is off, and says nothing of the Redis beside it", async () => {
  await using rig = await Rig.start({ store: "postgres", services: [], env: { RIENDA_ASSUME_DURABLE: "" } });
  const replica = await rig.prepare("approvals");
  replica.spawn();
  expect(await replica.child.exited).toBe(1);
  expect(replica.child.stderr).toMatch(/fsync is off.*\n.*RIENDA_ASSUME_DURABLE=true/);
  expect(replica.child.output).not.toContain("appendonly");
});

/** Parks a payment, takes a backup, lets the payment run, and restores. It must then stay paid once. */
async function restoring(rig: Rig, backUp: () => Promise<() => Promise<unknown>>): Promise<string[]> {
  const taskId = await submit(rig, call("pay"));
  const { id } = await rig.api.pendingApproval(taskId);
  const restore = await backUp();
  await until("the decision", async () => (await rig.api.decide(id, "approve")).status === 200);
  await rig.api.finished(taskId);
  await restore();

  await until("the decision", async () => (await rig.api.decide(id, "approve")).status === 200);
  const [pause, ...others] = await rig.api.list("/v1/pauses");
  expect([pause, others]).toMatchObject([{ by: "rienda", lostHistory: { openTasks: [taskId] } }, []]);
  await expect.poll(async () => (await rig.api.settled(taskId)).waitingOn).toEqual([{ type: "pause", id: pause.id }]);
  await rig.api.ok("DELETE", `/v1/pauses/${pause.id}`);
  await expect.poll(() => rig.api.effects(taskId)).toMatchObject([{ status: "in_doubt" }]);
  expect(runsOf(rig, taskId)).toHaveLength(1);
  return pause.lostHistory.signs;
}

const stopAll = (rig: Rig) => Promise.all(rig.replicas.map((replica) => replica.stop()));
const startAll = (rig: Rig) => Promise.all(rig.replicas.map((replica) => replica.restart()));

test("a Redis backup that is restored under running services pays nothing twice", async () => {
  await using rig = await Rig.start({ ...IN_PROCESS, store: "redis" });
  expect(await restoring(rig, async () => rig.redis.backUp())).toEqual(["behind"]);
});

test("nor does one that is restored a day later, with the services stopped", async () => {
  await using rig = await Rig.start({ ...IN_PROCESS, store: "redis" });
  const signs = await restoring(rig, async () => {
    const restore = rig.redis.backUp();
    return async () => {
      await stopAll(rig);
      await restore();
      const { client } = rig.redis;
      for (const [writer, text] of Object.entries(await client.hgetall("{rienda}:writers")))
        await client.hset(
          "{rienda}:writers",
          writer,
          text.replace(/ (\d+)/, (_, at) => ` ${at - 86_400_000}`),
        );
      await startAll(rig);
    };
  });
  expect(signs).toEqual(["silence"]);
});

describe("on PostgreSQL", () => {
  test("a copy of the server's files that is restored with the services stopped is noticed by Redis", async () => {
    await using rig = await Rig.start({ ...IN_PROCESS, store: "postgres" });
    const postgres = rig.postgres as TestPostgres;
    using folder = new Folder();
    await using heirs = new AsyncDisposableStack();
    const signs = await restoring(rig, async () => {
      await postgres.kill();
      cpSync(postgres.data.path, folder.path, { recursive: true, filter: (path) => !path.endsWith("postmaster.pid") });
      await postgres.restart();
      return async () => {
        await stopAll(rig);
        const fill = async ({ path }) => {
          cpSync(folder.path, path, { recursive: true });
          chmodSync(path, 0o700);
        };
        rig.env.RIENDA_DATABASE_URL = heirs.use(await TestPostgres.start({}, fill)).url;
        await startAll(rig);
      };
    });
    expect(signs).toEqual(["behind"]);
  });

  test("a dump is noticed even with Redis emptied and the services stopped", async () => {
    await using rig = await Rig.start({ ...IN_PROCESS, store: "postgres" });
    const { data, url, client } = rig.postgres as TestPostgres;
    const signs = await restoring(rig, async () => {
      await data.run("pg_dump", ["--format=custom", "--schema=rienda", "--file=rienda.dump", url]);
      return async () => {
        await stopAll(rig);
        await client.query("drop schema rienda cascade");
        await data.run("pg_restore", ["--single-transaction", `--dbname=${url}`, "rienda.dump"]);
        await rig.redis.client.flushall();
        await startAll(rig);
      };
    });
    expect(signs).toEqual(["other_database"]);
  });

  test("a replica with no database, or another one, is refused by name, also after Redis is wiped", async () => {
    await using rig = await Rig.start({
      ...IN_PROCESS,
      store: "postgres",
      services: ["approvals"],
      processes: ["api"],
    });
    const naming = { message: expect.stringMatching(/RIENDA_DATABASE_URL.*second store/) };
    await using other = await (rig.postgres as TestPostgres).createDatabase();
    for (const url of ["", other.url])
      await expect(rig.add("orchestrator", { env: { RIENDA_DATABASE_URL: url } })).rejects.toMatchObject(naming);

    await stopAll(rig);
    await rig.redis.client.flushall();
    const stray = await rig.add("api", { env: { RIENDA_DATABASE_URL: "" } });
    await rig.service("approvals").restart();
    expect([await stray.child.exited, stray.child.stderr]).toEqual([1, naming.message]);
  });

  test("a database is refused if Redis has been the store since it was copied", async () => {
    await using rig = await Rig.start({ ...IN_PROCESS, store: "redis", env: { RIENDA_LEASE_MS: "1000" } });
    await using postgres = await TestPostgres.start();
    const taskId = await submit(rig, call("pay"));
    const { id } = await rig.api.pendingApproval(taskId);
    await stopAll(rig);
    const env = { RIENDA_DATABASE_URL: postgres.url, RIENDA_ASSUME_DURABLE: "true" };
    const copy = () => runRienda(["store", "copy"], { env: { ...rig.env, ...env } });
    expect(await copy()).toMatchObject({ code: 0 });

    await startAll(rig);
    await rig.api.decide(id, "approve");
    await rig.api.finished(taskId);
    await stopAll(rig);
    Object.assign(rig.env, env);
    await expect(rig.service("api").restart()).rejects.toThrow("used as the store since it was last copied");
    expect(await copy()).toMatchObject({ code: 0 });
    await startAll(rig);
    expect([(await rig.api.settled(taskId)).status, await rig.api.list("/v1/pauses")]).toEqual(["succeeded", []]);
    await expect(rig.add("approvals", { env: { RIENDA_DATABASE_URL: "" } })).rejects.toThrow("second store");
  });
});
