import { once } from "node:events";
import { chmodSync, cpSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { Child, call, calls, Folder, Rig, TestPostgres, until } from "@rienda/testing";
import { afterAll, expect, test } from "vitest";
import { BARE_PROJECT, tool, toolsRun } from "../e2e/workbench.ts";
import { makeCertificate } from "./trial.ts";

// PostgreSQL as the clouds offer it: behind a pooler that refuses at times, and with TLS forced.

const resources = new AsyncDisposableStack();
afterAll(() => resources.disposeAsync());
const folder = resources.use(new Folder());
const CA = join(folder.path, "cert.pem");
const [plain, secure] = await Promise.all([TestPostgres.start({ fsync: "on" }), TestPostgres.start()]);
for (const server of [plain, secure]) resources.use(server);
await makeCertificate(folder, "DNS:localhost,DNS:db.invalid");
for (const [file, name] of Object.entries({ "cert.pem": "server.crt", "key.pem": "server.key" }))
  cpSync(join(folder.path, file), join(secure.data.path, name));
chmodSync(join(secure.data.path, "server.key"), 0o600);
await secure.client.query("alter system set ssl = on");
writeFileSync(join(secure.data.path, "pg_hba.conf"), "hostssl all all all scram-sha-256\n");
await secure.restart();

const at = (host: string, query: string) => `${secure.url.replace("127.0.0.1", host)}?${query}`;
/** Linux leads this address to loopback, but Rienda takes it for another machine's. */
const afar = (url: string) => url.replace("127.0.0.1", "0.0.0.0");

/** What `rienda store migrate` makes of a URL: "connects", or its error. */
async function outcomeOf(url: string, env = {}): Promise<string> {
  const command = Child.rienda(["store", "migrate"], { env: { RIENDA_DATABASE_URL: url, ...env } });
  return (await command.exited) === 0 ? "connects" : command.output;
}

const TRUST = "sslmode=verify-full&sslrootcert=/path/ca.pem";
test.each([
  ["no sslmode", at("localhost", ""), { NODE_EXTRA_CA_CERTS: CA }, "connects"],
  ["no sslmode and an unknown CA", at("localhost", ""), {}, TRUST],
  ["no sslmode, another machine and no TLS", afar(plain.url), {}, "write sslmode=disable"],
  ["disable and another machine", `${afar(plain.url)}?sslmode=disable`, {}, "connects"],
  ["PGSSLMODE=disable and another machine", afar(plain.url), { PGSSLMODE: "disable" }, "connects"],
  ["no sslmode, this machine and no TLS", plain.url, {}, "connects"],
  ["require and an unknown CA", at("localhost", "sslmode=require"), {}, TRUST],
  ["prefer and an unknown CA", at("localhost", "sslmode=prefer"), {}, TRUST],
  ["prefer and no TLS", `${plain.url}?sslmode=prefer`, {}, "write sslmode=disable"],
  ["verify-ca and another name", at("127.0.0.1", `sslmode=verify-ca&sslrootcert=${CA}`), {}, "add hostaddr="],
  ["the system's CAs", at("localhost", "sslrootcert=system"), { SSL_CERT_FILE: CA }, "connects"],
  ["the system's CAs and an unknown one", at("localhost", "sslrootcert=system"), {}, TRUST],
  ["a missing file", at("localhost", "sslrootcert=/missing.pem"), {}, "sslrootcert that cannot be read"],
  ["a bare %", plain.url.replace("test-password", "50%de"), {}, "has a % that is no escape"],
  ["a wrong password", plain.url.replace("test-password", "wrong"), {}, "password authentication failed"],
])("a URL with %s", async (_what, url, env, outcome) => {
  expect(await outcomeOf(url, env)).toContain(outcome);
});

test("the remedies work, for Rienda and for pg_dump", async () => {
  const url = at("localhost", `hostaddr=127.0.0.1&host=db.invalid&sslmode=verify-full&sslrootcert=${CA}`);
  const readable = join(secure.data.path, "server.crt");
  expect(await outcomeOf(url)).toBe("connects");
  expect(await outcomeOf(url.replace("db.invalid", "other.invalid"))).toContain("does not match");
  expect(await secure.data.run("pg_dump", ["--schema-only", url.replace(CA, readable)])).toContain("rienda.tasks");
});

interface Refusal {
  code: string;
  /** A transaction pooler can take a connection, and refuse only its statements. */
  of: "connections" | "statements";
}

function errorMessage({ code, of }: Refusal): Buffer {
  const fields = Buffer.from(`S${of === "connections" ? "FATAL" : "ERROR"}\0C${code}\0MThe pooler refuses.\0\0`);
  const head = Buffer.from("E\0\0\0\0");
  head.writeInt32BE(fields.length + 4, 1);
  return Buffer.concat([head, fields]);
}

/** Passes everything on to the server, until it is told to refuse. */
async function startPooler() {
  const clients = new Set<Socket>();
  let refusal: Refusal | undefined;
  const server = createServer((client) => {
    const upstream = connect(plain.port, "127.0.0.1").on("error", () => client.destroy());
    clients.add(client.on("error", () => {}).on("close", () => upstream.destroy()));
    upstream.pipe(client);
    client.on("data", (bytes: Buffer) => {
      const isStatement = "QP".includes(bytes.toString("latin1", 0, 1));
      if (refusal && (refusal.of === "connections" || isStatement)) client.end(errorMessage(refusal));
      else upstream.write(bytes);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  resources.defer(() => void server.close());
  return {
    url: Object.assign(new URL(plain.url), { port: (server.address() as AddressInfo).port }).href,
    refuse(next?: Refusal) {
      refusal = next;
      if (next?.of === "connections") for (const client of clients) client.destroy();
    },
  };
}

test("a pooler's refusal is an outage like any other, and loses no tool's result", async () => {
  const pooler = await startPooler();
  const slow = `effect: "irreversible", inputSchema: z.object({ until: z.string() }),
    execute: async (args, ctx) => (record("slow", args, ctx), await released(args.until), record("done", args, ctx), "paid")`;
  await using rig = await Rig.start({
    store: "redis",
    inProcess: "services",
    files: { ...BARE_PROJECT, "tools/slow.ts": tool(slow) },
    env: { RIENDA_DATABASE_URL: pooler.url },
  });
  const refusals: Refusal[] = [
    { code: "XX000", of: "connections" },
    { code: "28P01", of: "connections" },
    { code: "XX000", of: "statements" },
  ];
  for (const refusal of refusals) {
    const file = refusal.code + refusal.of;
    const task = await rig.api.run({
      agent: "worker",
      input: rig.model.script(calls(call("slow", { until: file }))).input,
    });
    await rig.api.decide(task.waitingOn[0].id, "approve");
    await until("the tool to start", () => toolsRun(rig, task.id).length === 1);
    pooler.refuse(refusal);
    rig.project.write({ [file]: "" });
    await until("the tool to end", () => toolsRun(rig, task.id).length === 2);
    expect((await rig.api.send("GET", `/v1/tasks/${task.id}`)).status).toBe(503);
    for (const replica of rig.replicas) await expect.poll(() => replica.readiness()).toBe(503);
    pooler.refuse();
    for (const replica of rig.replicas) await replica.untilReady();
    expect((await rig.api.finished(task.id)).status).toBe("succeeded");
    expect(JSON.stringify(await rig.api.observations(task.id))).toContain("paid");
    expect(toolsRun(rig, task.id)).toEqual(["done", "slow"]);
    expect(await rig.api.effects(task.id)).toMatchObject([{ status: "done" }]);
  }
});
