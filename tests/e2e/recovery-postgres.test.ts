import { call, Rig, SERVICES, type TestPostgres, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { outcomeOf, RECOVERY_PROJECT, ranOnce, release, submit, untilToolEnded } from "./recovery-bench.ts";
import { runsOf, useRig } from "./workbench.ts";

let rig: Rig;
let postgres: TestPostgres;
const env = { RIENDA_LEASE_MS: "2000" };
useRig({ store: "postgres", inProcess: "services and tools", files: RECOVERY_PROJECT, env }, (started) => {
  rig = started;
  postgres = started.postgres as TestPostgres;
});

const untilAllReady = () => Promise.all(rig.replicas.map((replica) => replica.untilReady()));

/** One task that waits for a decision, and one whose tool is running. */
async function tasksUnderWay() {
  const [parked, active] = [await submit(rig, call("pay")), await submit(rig, call("send"))];
  await until("the tool to start", () => runsOf(rig, active).length > 0);
  return { parked, active, approval: await rig.api.pendingApproval(parked) };
}

async function setReadOnly(value: "on" | "off") {
  await postgres.client.query(`alter system set default_transaction_read_only = ${value}`);
  await postgres.client.query("select pg_reload_conf()");
  const now = async () => (await postgres.client.query("show transaction_read_only")).rows[0].transaction_read_only;
  await expect.poll(now).toBe(value);
}

// What the server raises when a table's file cannot grow.
const FILL_THE_DISK = `create function disk_full() returns trigger language plpgsql as $$
  begin raise disk_full using message = 'could not extend file: No space left on device'; end $$;
  create trigger disk_full before insert on rienda.events execute function disk_full()`;

test.each([
  { trouble: "away", begin: () => postgres.kill(), end: () => postgres.restart(), reads: 503 },
  {
    trouble: "full",
    begin: () => postgres.client.query(FILL_THE_DISK),
    end: () => postgres.client.query("drop function disk_full cascade"),
    reads: 200,
  },
  { trouble: "read-only", begin: () => setReadOnly("on"), end: () => setReadOnly("off"), reads: 200 },
])(
  "while PostgreSQL is $trouble, the API answers 503, and a worker keeps its result",
  async ({ begin, end, reads }) => {
    const { parked, active, approval } = await tasksUnderWay();
    const tasks = (await rig.api.list("/v1/tasks")).length;

    // An outage is logged once, perhaps before `begin` returns.
    const logged = rig.service("tool-worker").log.length;
    await begin();
    release(rig, active);
    await untilToolEnded(rig, active);
    const refused = [
      await rig.api.send("POST", "/v1/tasks", { agent: "worker", input: "Too early." }),
      await rig.api.decide(approval.id, "reject"),
    ];
    expect(refused).toMatchObject(Array(2).fill({ status: 503, body: { code: "store_unavailable" } }));
    expect((await rig.api.send("GET", `/v1/tasks/${active}`)).status).toBe(reads);
    await until("the worker to meet the trouble", () => rig.service("tool-worker").log.includes("PostgreSQL", logged));

    await end();
    await untilAllReady();
    expect(await outcomeOf(rig, active)).toEqual(ranOnce(1));
    expect((await rig.api.decide(approval.id, "approve")).status).toBe(200);
    expect(await outcomeOf(rig, parked)).toEqual(ranOnce("paid"));
    expect(await rig.api.list("/v1/tasks")).toHaveLength(tasks);
  },
);

test.each([
  { how: "flushed", wipe: () => rig.redis.client.flushall() },
  { how: "restarted with no disk", wipe: () => rig.redis.restart() },
])("with Redis $how in mid-task, nothing is lost, doubted or repeated", async ({ wipe }) => {
  const { parked, active, approval } = await tasksUnderWay();
  await rig.service("orchestrator").stop();
  const queued = await submit(rig, call("pay", { allowed: true }));
  await until("a job to wait", async () => (await rig.redis.jobsWaitingIn("steps")) > 0);

  await wipe();
  await rig.service("orchestrator").restart();
  await untilAllReady();
  expect(await outcomeOf(rig, queued)).toEqual(ranOnce("paid"));
  release(rig, active);
  expect(await outcomeOf(rig, active)).toEqual(ranOnce(1));
  await rig.api.decide(approval.id, "approve");
  expect(await outcomeOf(rig, parked)).toEqual(ranOnce("paid"));
});

test("replicas that all find the database empty migrate it once, and all start", async () => {
  await using fresh = await Rig.start({
    store: "postgres",
    inProcess: "services and tools",
    files: RECOVERY_PROJECT,
    services: [],
  });
  const { client } = fresh.postgres as TestPostgres;
  // A schema that is not yet committed holds the first of them back, until all have seen that there are no tables.
  const blocker = await client.connect();
  await blocker.query("begin; create schema rienda");
  const starting = Promise.all([...SERVICES, ...SERVICES].map((name) => fresh.add(name)));
  const waiting = "select from pg_stat_activity where application_name = 'rienda' and wait_event_type = 'Lock'";
  await until("all eight to wait", async () => Number((await client.query(waiting)).rowCount) >= 8);
  await blocker.query("rollback").finally(() => blocker.release());
  await starting;

  expect(await outcomeOf(fresh, await submit(fresh, call("pay", { allowed: true })))).toEqual(ranOnce("paid"));
  expect((await client.query("select version from rienda.migrations where version = 1")).rowCount).toBe(1);
  expect(fresh.logs).not.toContain('"level":"error"');
});
