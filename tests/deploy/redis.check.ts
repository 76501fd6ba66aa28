import { cpSync } from "node:fs";
import { join } from "node:path";
import type { LossSign } from "@rienda/protocol";
import { freePort } from "@rienda/runner/free-port";
import { Child, Folder, type Rig, until } from "@rienda/testing";
import { Redis } from "ioredis";
import { afterEach, expect, test } from "vitest";
import { ensureRedis } from "../../infra/toolchain/index.mjs";
import { program } from "./programs.ts";
import { makeCertificate, parkAndFinish } from "./trial.ts";

const PASSWORD = "p@ss:word/1";
const AUTH = `:${encodeURIComponent(PASSWORD)}@`;
let resources = new AsyncDisposableStack();
afterEach(async () => {
  await resources.disposeAsync();
  resources = new AsyncDisposableStack();
});

async function server(
  more: (port: number) => string[] = () => [],
  { binary = "", folder = resources.use(new Folder()) } = {},
) {
  const port = await freePort();
  const settings = [
    "bind 127.0.0.1",
    `port ${port}`,
    `requirepass ${PASSWORD}`,
    `masterauth ${PASSWORD}`,
    "appendonly yes",
    "appendfsync always",
    "repl-diskless-sync-delay 0",
    ...more(port),
  ];
  folder.write({ "redis.conf": settings.join("\n") });
  const child = resources.use(new Child(binary || (await ensureRedis()), ["redis.conf"], { cwd: folder.path }));
  await child.prints(/ready to accept/i);
  const client = new Redis({ port, password: PASSWORD, lazyConnect: true }).on("error", () => {});
  resources.defer(() => client.disconnect());
  return { port, child, client, folder };
}

async function worksOn(env: object, meanwhile?: (rig: Rig) => Promise<void>, sign?: LossSign) {
  const rig = await parkAndFinish(resources, env, meanwhile, sign);
  expect(await rig.redis.client.dbsize()).toBe(0);
  expect(rig.logs).not.toMatch(/RIENDA_ASSUME_DURABLE|p@ss|p%40ss/);
  return rig;
}

test("Valkey, with a password", async () => {
  const { port } = await server(() => [], { binary: await program("valkey-server") });
  await worksOn({ REDIS_URL: `redis://${AUTH}127.0.0.1:${port}/2` });
});

test("TLS, and only with a certificate that is trusted", async () => {
  const folder = resources.use(new Folder());
  await makeCertificate(folder, "IP:127.0.0.1");
  const { port } = await server(
    (port) => ["port 0", `tls-port ${port}`, "tls-cert-file cert.pem", "tls-key-file key.pem", "tls-auth-clients no"],
    { folder },
  );
  const rig = await worksOn({
    REDIS_URL: `rediss://${AUTH}127.0.0.1:${port}`,
    NODE_EXTRA_CA_CERTS: join(folder.path, "cert.pem"),
  });

  const untrusting = await rig.prepare("approvals", { env: { NODE_EXTRA_CA_CERTS: undefined } });
  untrusting.spawn();
  await untrusting.child.prints(/self.signed certificate/);
  expect(await untrusting.readiness()).toBe(503);
});

test("Sentinel, through the death of the primary", async () => {
  const primary = await server();
  const replica = await server(() => [`replicaof 127.0.0.1 ${primary.port}`]);
  await until("the replica", async () => (await replica.client.info("replication")).includes("master_link_status:up"));
  const port = await freePort();
  const settings = [
    `monitor main 127.0.0.1 ${primary.port} 1`,
    `auth-pass main ${PASSWORD}`,
    "down-after-milliseconds main 2000",
    "failover-timeout main 5000",
  ];
  const folder = resources.use(
    new Folder({
      "sentinel.conf": [`bind 127.0.0.1`, `port ${port}`, ...settings.map((line) => `sentinel ${line}`)].join("\n"),
    }),
  );
  await resources
    .use(new Child(await ensureRedis(), ["sentinel.conf", "--sentinel"], { cwd: folder.path }))
    .prints(/\+slave/);

  await worksOn(
    { REDIS_URL: `redis+sentinel://${AUTH}127.0.0.1:${await freePort()},127.0.0.1:${port}/main` },
    async () => {
      await primary.client.set("barrier", 1);
      await until("the replica to catch up", () => replica.client.get("barrier"));
      await primary.child.stop("SIGKILL");
    },
    "promoted",
  );
});

test("a cluster, from a node that does not own the keys, and through a change of owner", async () => {
  const node = async () => {
    const bus = await freePort();
    return { bus, ...(await server(() => ["cluster-enabled yes", `cluster-port ${bus}`])) };
  };
  const [other, owner, heir] = [await node(), await node(), await node()];
  const slot = await other.client.cluster("KEYSLOT", "{rienda}");
  await owner.client.call("CLUSTER", "ADDSLOTS", slot);
  await other.client.call("CLUSTER", "ADDSLOTSRANGE", 0, slot - 1, slot + 1, 16_383);
  for (const { port, bus } of [owner, heir]) await other.client.call("CLUSTER", "MEET", "127.0.0.1", port, bus);
  const ownerId = await owner.client.cluster("MYID");
  await until("the heir", () => heir.client.cluster("REPLICATE", ownerId));
  for (const { client } of [other, owner, heir])
    await until("the cluster", async () => (await client.cluster("INFO")).includes("cluster_state:ok"));

  await worksOn(
    { REDIS_URL: `redis+cluster://${AUTH}127.0.0.1:${other.port}` },
    async () => {
      await owner.client.set("{rienda}:barrier", 1);
      await until("the replica to catch up", async () => (await owner.client.wait(1, 1000)) === 1);
      await heir.client.cluster("FAILOVER", "TAKEOVER");
      await until("the failover", async () => (await owner.client.info("replication")).includes("role:slave"));
    },
    "promoted",
  );
  expect(await other.client.dbsize()).toBe(0);
});

test("a backup, taken as the manual says, restores a parked task on an empty server", async () => {
  const original = await server();
  await worksOn(
    { REDIS_URL: `redis://${AUTH}127.0.0.1:${original.port}` },
    async (rig) => {
      const folder = resources.use(new Folder());
      await original.client.config("SET", "auto-aof-rewrite-percentage", 0);
      expect(await original.client.info("persistence")).toContain("aof_rewrite_in_progress:0");
      cpSync(join(original.folder.path, "appendonlydir"), join(folder.path, "appendonlydir"), { recursive: true });
      await Promise.all([original.child.stop("SIGKILL"), ...rig.replicas.map((replica) => replica.stop())]);
      await server(() => [`port ${original.port}`], { folder });
      const declaring = Child.rienda(["store", "restored"], { env: rig.env });
      expect(await declaring.exited, declaring.output).toBe(0);
      await Promise.all(rig.replicas.map((replica) => replica.restart()));
    },
    "declared",
  );
});
