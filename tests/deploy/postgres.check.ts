import { chmodSync, cpSync } from "node:fs";
import { join } from "node:path";
import type { LossSign } from "@rienda/protocol";
import { freePort } from "@rienda/runner/free-port";
import { Child, Folder, type Rig, TestPostgres } from "@rienda/testing";
import { afterEach, expect, test } from "vitest";
import { ensureProgram } from "../../infra/toolchain/index.mjs";
import { notRoot } from "../../infra/toolchain/not-root.mjs";
import { makeCertificate, parkAndFinish } from "./trial.ts";

const PGBOUNCER = {
  id: "pgbouncer",
  label: "PgBouncer",
  commands: ["pgbouncer"],
  // Debian keeps it off an ordinary user's PATH.
  versionFolders: ["/usr/sbin*"],
  conda: "pgbouncer",
  system: { brew: ["pgbouncer"], "apt-get": ["pgbouncer"], dnf: ["pgbouncer"], pacman: ["pgbouncer"] },
};

/** Rienda must accept these servers with nobody vouching for them. */
const DURABLE = { fsync: "on" };

let resources = new AsyncDisposableStack();
afterEach(async () => {
  await resources.disposeAsync();
  resources = new AsyncDisposableStack();
});

async function worksOn(url: string, meanwhile?: (rig: Rig) => Promise<void>, sign?: LossSign) {
  const rig = await parkAndFinish(resources, { RIENDA_DATABASE_URL: url }, meanwhile, sign);
  expect(await rig.redis.client.keys("{rienda}:task:*")).toEqual([]);
  expect(rig.logs).not.toContain(new URL(url).password);
  const errors = rig.logs.split("\n").filter((line) => line.includes('"level":"error"'));
  expect(errors.filter((line) => !sign || !line.includes("All effects are paused."))).toEqual([]);
  return rig;
}

test("a transaction pooler with fewer connections than there are services, from the first migration on", async () => {
  const postgres = resources.use(await TestPostgres.start(DURABLE));
  const url = Object.assign(new URL(postgres.url), { port: await freePort() });
  const settings = `[databases]
* = host=127.0.0.1 port=${postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${url.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_login_retry = 1
server_reset_query_always = 1`;
  const folder = resources.use(new Folder({ "pgbouncer.ini": settings, users: `"${url.username}" "${url.password}"` }));
  const [command = "", ...args] = [...notRoot("PgBouncer", [folder.path]).prefix, await ensureProgram(PGBOUNCER)];
  await resources.use(new Child(command, [...args, "pgbouncer.ini"], { cwd: folder.path })).prints(/process up/);

  await worksOn(url.href, () => postgres.restart());
  expect((await postgres.client.query("select from rienda.ledger where status = 'done'")).rowCount).toBeGreaterThan(0);
});

test("TLS, and only with a certificate that is trusted", async () => {
  const folder = resources.use(new Folder());
  await makeCertificate(folder, "DNS:localhost");
  const postgres = resources.use(await TestPostgres.start(DURABLE));
  for (const [file, name] of Object.entries({ "cert.pem": "server.crt", "key.pem": "server.key" }))
    cpSync(join(folder.path, file), join(postgres.data.path, name));
  chmodSync(join(postgres.data.path, "server.key"), 0o600);
  await postgres.client.query("alter system set ssl = on");
  await postgres.restart();

  const url = `${postgres.url.replace("127.0.0.1", "localhost")}?sslmode=verify-full`;
  const rig = await worksOn(`${url}&sslrootcert=${join(folder.path, "cert.pem")}`);
  const ofRienda =
    "select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'rienda'";
  expect((await postgres.client.query(ofRienda)).rows).toEqual([{ ssl: true }]);

  const untrusting = await rig.prepare("approvals", { env: { RIENDA_DATABASE_URL: url } });
  untrusting.spawn();
  await untrusting.child.prints(/self.signed certificate/);
  expect(await untrusting.readiness()).toBe(503);
});

test("a dump, taken as the manual says while the services run, restores a parked task on an empty server", async () => {
  const [original, heir] = [
    resources.use(await TestPostgres.start(DURABLE)),
    resources.use(await TestPostgres.start(DURABLE)),
  ];
  await worksOn(
    original.url,
    async (rig) => {
      await original.data.run("pg_dump", ["--format=custom", "--schema=rienda", "--file=rienda.dump", original.url]);
      await Promise.all([original.kill(), ...rig.replicas.map((replica) => replica.kill())]);
      await original.data.run("pg_restore", [
        "--no-owner",
        "--single-transaction",
        `--dbname=${heir.url}`,
        "rienda.dump",
      ]);
      await rig.redis.client.flushall();
      rig.env.RIENDA_DATABASE_URL = heir.url;
      await Promise.all(rig.replicas.map((replica) => replica.restart()));
    },
    "other_database",
  );
});

test("a user who may not change the tables runs on those that another has made", async () => {
  const postgres = resources.use(await TestPostgres.start(DURABLE));
  const migrating = Child.rienda(["store", "migrate"], { env: { RIENDA_DATABASE_URL: postgres.url } });
  expect(await migrating.exited, migrating.output).toBe(0);
  await postgres.client.query(`create role app login password 'app-password';
    grant usage on schema rienda to app;
    grant select, insert, update, delete on all tables in schema rienda to app;
    create role finance; grant usage on schema rienda to finance; grant select on rienda.ledger to finance`);
  await worksOn(Object.assign(new URL(postgres.url), { username: "app", password: "app-password" }).href);
  const [, , ledger] = await postgres.client.query("begin; set local role finance; table rienda.ledger; commit");
  expect(ledger.rows).toContainEqual(expect.objectContaining({ tool: "pay", status: "done" }));
});
