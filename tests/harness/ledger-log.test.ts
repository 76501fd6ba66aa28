import { createHash, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { actEntry, effectEntry, fateEntries, recordHash, reduced } from "@rienda/core";
import { readCheckpoint } from "@rienda/core/ledger-log/checkpoint";
import type { Adapter } from "@rienda/engine/ports";
import { publicPem, readPrivateKey } from "@rienda/protocol/receipt";
import { ServiceStore } from "@rienda/records";
import { Harness, serve, until } from "@rienda/testing";
import { expect, test, vi } from "vitest";
import { ledgerLogDuty } from "../../services/api/src/signing.ts";
import { announceCheckpoint } from "../../services/approvals/src/announcements.ts";
import { callTool, keyFor } from "../e2e/workbench.ts";
import { audit, bundleOf, verifyLines } from "./auditor.ts";
import { Bank, clientOf } from "./bank.ts";

const ALLOW = 'rules: [{ tool: "*", decision: allow }]';

/** The store as one more process has it. */
function storeOn(adapter: Adapter): ServiceStore {
  return new ServiceStore({ adapter, leaseMs: 1000, whenAway: "fail", log: { info() {}, warn() {}, error() {} } });
}

async function start(files = {}, env = {}) {
  const bank = new Bank();
  const harness = await Harness.start({ tools: bank.tools, env, files: { "policy.yaml": ALLOW, ...files } });
  async function pay(to: string) {
    const { id } = await callTool(harness, "pay", { to });
    return (await harness.api.effects(id))[0];
  }
  return {
    harness,
    bank,
    pay,
    client: () => clientOf(harness.api),
    [Symbol.asyncDispose]: () => harness[Symbol.asyncDispose](),
  };
}

test("each act of authority is in the log with its author, also once its key is revoked", async () => {
  await using desk = await start();
  const { harness, bank, pay } = desk;
  const client = desk.client();
  const made = await client.keys.create({ name: "ana", roles: ["operator"] });
  const ana = clientOf({ url: harness.api.url, key: made.secret });
  await ana.pauses.end((await ana.pauses.create({ reason: "Fraud at the Café?" })).id);
  bank.afterMove = () => Promise.reject(new Error("Reset."));
  const effect = await pay("eve");
  await ana.effects.resolve(effect.id, { outcome: "happened", note: "eve's statement" });
  await client.keys.revoke(made.id);
  await client.tools.set("mail", { enabled: false });
  await client.erasures.create({ taskId: effect.taskId, ledger: "erase" });
  harness.project.write({ "policy.yaml": "rules: []" });
  await harness.service("tool-worker").reload();

  const acts = await client.acts.all({ limit: 2 });
  expect(acts.toReversed()).toMatchObject([
    { type: "policy.applied", by: "rienda", details: { text: ALLOW, env: expect.any(String) } },
    {
      type: "key.created",
      by: "admin",
      credential: "env",
      subject: made.id,
      details: { name: "ana", roles: ["operator"] },
    },
    { type: "pause.started", by: "ana", credential: made.id },
    { type: "pause.ended", by: "ana", credential: made.id },
    { type: "effect.resolved", by: "ana", subject: effect.id, details: { outcome: "happened" } },
    { type: "key.revoked", by: "admin", subject: made.id },
    { type: "tool.switched", subject: "mail", details: { enabled: false } },
    { type: "erasure.requested", by: "admin", details: { ledger: "erase" } },
    { type: "policy.applied", details: { text: "rules: []" } },
  ]);
  expect(await client.acts.get(acts[3].id)).toEqual(acts[3]);
  await expect(client.acts.get(effect.id)).rejects.toMatchObject({ code: "not_found" });
  const typesOf = async (filters: object) => (await client.acts.all(filters)).map(({ type }) => type);
  expect([
    await typesOf({ q: "CAFÉ fraud" }),
    await typesOf({ by: "Ana", type: "pause.ended" }),
    await typesOf({ subject: made.id }),
  ]).toEqual([["pause.started"], ["pause.ended"], ["key.revoked", "key.created"]]);
  expect(await audit(client)).toMatchObject({ valid: true, acts: 9, effects: 1, fates: { erased: 1 } });
  expect((await bundleOf(client)).join()).not.toMatch(/eve\b/);

  const confined = clientOf(await keyFor(harness, "confined", ["auditor"], { tools: ["mail"] }));
  for (const asked of [() => confined.acts.list(), () => confined.ledger.bundle()])
    await expect(asked()).rejects.toMatchObject({ code: "forbidden" });
});

test("a change is in a checkpoint with nobody asking, and a proof's leaf has the hash of its record", async () => {
  await using desk = await start();
  const effect = await desk.pay("ana");
  const { ledgerLog } = desk.harness.adapter;
  await until("the outbox to be empty", async () => (await ledgerLog.waiting(1)).length === 0);
  expect((await ledgerLog.leaves(0, 10)).map((leaf) => JSON.parse(leaf).change)).toEqual([
    "policy.applied",
    "running",
    "done",
  ]);
  const client = desk.client();
  const { entry, proof, record } = await client.effects.proof(effect.id);
  const sha256 = createHash("sha256").update(record).digest("base64");
  expect(JSON.parse(atob(entry))).toMatchObject({ id: effect.id, change: "done", sha256 });
  expect(proof).toMatch(/^c2sp.org\/tlog-proof@v1\nindex 2\n[\w+/]{43}=\n\n/);
  expect(proof.endsWith(await client.ledger.checkpoint())).toBe(true);
  await expect(client.ledger.consistency({ from: 1, to: 4 })).rejects.toMatchObject({ code: "beyond_checkpoint" });
});

test("retention shows as what it is, and does not cover up an edit", async () => {
  await using desk = await start();
  const [client, { adapter, project }] = [desk.client(), desk.harness];
  const [, edited] = [await desk.pay("ana"), await desk.pay("bo")];
  const copy = adapter.replicate();
  copy.records.effects.set(edited.id, copy.records.effects.get(edited.id).replace('"to":"bo"', '"to":"eve"'));
  adapter.restore(copy);
  for (const [config, fate] of [
    ["retention: 1ms", "task_expired"],
    ["{ retention: 1ms, ledgerRetention: 1ms }", "expired"],
  ]) {
    project.write({ "rienda.yaml": config });
    await desk.harness.service("orchestrator").reload();
    await until("retention", async () => (await audit(client)).fates[fate] === 2);
    expect((await audit(client)).discrepancies).toEqual([{ id: edited.id, problem: "altered" }]);
  }
});

test("a forged leaf cannot change what a checkpoint covers unseen", async () => {
  await using desk = await start();
  const [client, { adapter }] = [desk.client(), desk.harness];
  const { id, taskId } = await desk.pay("ana");
  const checkpoint = await client.ledger.checkpoint();
  const [honest, paid, { state }] = [
    JSON.stringify((await client.acts.list()).data[0]),
    await adapter.records.get("effects", id),
    await adapter.tasks.read(taskId),
  ];
  const untouched = adapter.replicate();
  const entryOf = (record, change = record.status, task = state) =>
    effectEntry(record, change, new Date().toISOString(), task);
  const fateOf = (...kept) => fateEntries({ stored: [paid], kept, cause: "task_erased" }, Date.now());
  const without = (entry: string, field: string) => JSON.stringify({ ...JSON.parse(entry), [field]: undefined });
  /** Gives the problems that `verify` finds, or else the changes that it points out. */
  async function forge(record, entries = [entryOf(record)], edit = (_copy) => {}) {
    const copy = structuredClone(untouched);
    if (record) copy.records.effects.set(id, JSON.stringify(record));
    else copy.records.effects.delete(id);
    copy.logOutbox.push(...entries);
    edit(copy);
    adapter.restore(copy);
    const { faults, discrepancies, changed } = await audit(client, { checkpoint });
    expect(faults).toEqual([]);
    return discrepancies.length > 0 ? discrepancies : changed;
  }

  const rewritten = [{ id, problem: "rewritten" }];
  const toEve = { ...paid, args: { to: "eve" } };
  for (const edit of [
    ...[{ tool: "mail" }, toEve, { facts: 1 }, { key: "k" }, { owner: "eve" }, { votes: [{ by: "eve" }] }],
    ...[{ result: "returned" }, { status: "failed" }, { status: "running" }, { erased: true }],
    { ...toEve, tries: 2 },
  ])
    expect(await forge({ ...paid, ...edit }), JSON.stringify(edit)).toEqual(rewritten);
  for (const entries of [[without(entryOf(toEve), "claim")], fateOf(toEve), [entryOf(toEve, "joined")]])
    expect(await forge(toEve, entries)).toMatchObject([{ id }]);
  expect(await forge(undefined, [without(entryOf(paid), "sha256")])).toEqual(rewritten);
  for (const kept of [
    { ...toEve, erased: true },
    { ...reduced(paid), status: "failed" },
  ])
    expect(await forge(kept, fateOf(kept))).toMatchObject([{ id }]);

  const unhashed = (copy) => copy.tasks.get(taskId).journal.splice(1);
  for (const entries of [
    [entryOf(paid, "done", null)],
    [entryOf(paid, "done", { seq: 1, head: (await adapter.tasks.journal(taskId, 0)).events[0].hash })],
  ])
    expect(await forge(paid, entries, unhashed)).toEqual([{ id: taskId, problem: "journal_altered" }]);

  const act = { ...JSON.parse(honest), by: "eve" };
  const unknown = vi.spyOn(adapter.ledgerLog, "newest").mockImplementation(async (ids) => ids.map(() => undefined));
  expect(await forge(paid, [actEntry(act, act.at)], (copy) => copy.acts.splice(0))).toEqual([
    { id: act.id, problem: "rewritten" },
  ]);
  unknown.mockRestore();

  const shown = (change: string) => [{ change, count: 1, newest: [{ id, firstLoggedAt: expect.any(String) }] }];
  const conflicts = [{ outcome: "did_not_happen", result: null, at: 1, settledAt: 2 }];
  expect(await forge(undefined, fateOf())).toEqual(shown("expired"));
  expect(await forge(reduced(paid), fateOf(reduced(paid)))).toEqual(shown("erased"));
  expect(await forge({ ...paid, status: "failed", conflicts })).toEqual(shown("disputed"));
  expect(await forge(paid)).toEqual([]);

  const deleted = (copy) => [copy.tasks, copy.records.tasks].map((map) => map.delete(taskId));
  const afterDeletion = (record, kept = paid) =>
    forge(record, [...fateOf(kept), entryOf(record, record.status, null)], deleted);
  const disputed = { ...paid, status: "failed", conflicts };
  expect(await afterDeletion(disputed)).toEqual([...shown("disputed"), ...shown("task_erased")]);
  for (const record of [
    { ...paid, contract: "other" },
    { ...disputed, args: { to: "eve" }, tries: 2 },
  ])
    expect(await afterDeletion(record)).toEqual(rewritten);
  expect(await afterDeletion(disputed, reduced(paid))).toEqual(rewritten);
});

test("a variable or a tool does not change unless its act has been stored", async () => {
  await using desk = await start({}, { RIENDA_AUTHORING: "true" });
  const { api, adapter, project, model } = desk.harness;
  const source =
    '// name: noop\nexport default { description: "d", effect: "read", inputSchema: {}, execute: () => 1 };';
  const draft = await api.post("/v1/drafts", {
    description: model.script({ text: `\`\`\`\n${source}\n\`\`\`` }).input,
  });
  async function change() {
    await api.send("PUT", "/v1/env/PAY_KEY", { value: "secret" });
    await api.send("POST", `/v1/drafts/${draft.id}/activation`, {});
    return [".env", "tools/noop.ts"].map((file) => existsSync(join(project.path, file)));
  }
  const failing = vi.spyOn(adapter.ledgerLog, "post").mockRejectedValue(new Error("The store is gone."));
  expect(await change()).toEqual([false, false]);
  failing.mockRestore();
  expect((await api.send("PUT", "/v1/env/PAY_KEY", { value: "a\0b" })).status).toBe(400);
  expect(await change()).toEqual([true, true]);
  expect(await desk.client().acts.all({ by: "admin" })).toMatchObject([
    { type: "tool.activated", subject: "noop", details: { file: "tools/noop.ts" } },
    { type: "variable.changed", subject: "PAY_KEY", details: { isSet: true } },
  ]);
});

test("after lost history the log says so, and a later checkpoint fails with that cause", async () => {
  await using desk = await start();
  const client = desk.client();
  await desk.pay("ana");
  const [earlier, replica] = [await client.ledger.checkpoint(), desk.harness.adapter.replicate()];
  await desk.pay("bo");
  const later = await client.ledger.checkpoint();
  desk.harness.adapter.failOverTo(replica);
  expect(await audit(client, { checkpoint: later })).toMatchObject({
    valid: false,
    faults: [expect.stringContaining("lost history")],
    discrepancies: [],
  });
  expect(await audit(client, { checkpoint: earlier })).toMatchObject({
    valid: true,
    notices: [expect.stringContaining("lost history")],
  });
});

test("a new signing key keeps what the old one signed, and the stored key never signs again", async () => {
  await using desk = await start();
  await desk.pay("ana");
  const saved = {
    key: (await desk.client().ledger.key()).verifierKey,
    checkpoint: await desk.client().ledger.checkpoint(),
  };
  desk.harness.env.RIENDA_SIGNING_KEY = randomBytes(32).toString("base64");
  await desk.harness.restartEverything();
  const client = desk.client();
  expect(await audit(client, { checkpoint: saved.checkpoint })).toMatchObject({
    valid: true,
    notices: [expect.stringContaining("key was replaced")],
  });
  expect((await audit(client, saved)).faults).toEqual([expect.stringContaining("not signed by your key")]);
  expect(await client.acts.all({ type: "signing_key.replaced" })).toMatchObject([{ details: { from: saved.key } }]);

  delete desk.harness.env.RIENDA_SIGNING_KEY;
  await expect(desk.harness.restartEverything()).rejects.toThrow("RIENDA_SIGNING_KEY is not set");
});

test("nothing in the store signs without the admin key, so another admin key gives another signing key", async () => {
  await using desk = await start();
  const { harness } = desk;
  await desk.pay("ana");
  const keyNow = async () => (await harness.api.get("/v1/audit/key")).publicKey;
  const [first, checkpoint] = [await keyNow(), await desk.client().ledger.checkpoint()];
  const stored = [
    await harness.adapter.documents.get("secret", "signing"),
    await harness.adapter.documents.get("signing-key", "sealed"),
  ];
  const seeds = stored.join().match(/[\w+/]{43}=/g);
  expect(seeds.map((seed) => publicPem(readPrivateKey(seed)))).not.toContain(first);

  const adminKey = harness.env.RIENDA_ADMIN_KEY;
  harness.env.RIENDA_ADMIN_KEY = "another-admin-key-0123456789";
  await harness.restartEverything();
  expect(await keyNow()).not.toBe(first);
  expect(harness.logs).toContain("The signing key has changed with RIENDA_ADMIN_KEY");
  expect(await audit(desk.client(), { checkpoint })).toMatchObject({ valid: true });

  harness.env.RIENDA_ADMIN_KEY = adminKey;
  await harness.restartEverything();
  expect(await keyNow()).toBe(first);
});

test("a ledger that changes while it is read is valid, and a bundle cannot use that to hide an edit", async () => {
  await using desk = await start();
  const [client, { ledgerLog }] = [desk.client(), desk.harness.adapter];
  const first = await desk.pay("ana");
  const older = await client.ledger.checkpoint();
  const second = await desk.pay("bo");
  const { effects } = ledgerLog;
  ledgerLog.effects = async (...given) => {
    await client.erasures.create({ taskId: first.taskId, ledger: "erase" });
    const page = await effects(...given);
    await client.erasures.create({ taskId: second.taskId, ledger: "erase" });
    await desk.pay("cy");
    return page;
  };
  const [lines, keys] = [await bundleOf(client), [(await client.ledger.key()).verifierKey]];
  const { valid, laterLeaves, checkpoint } = verifyLines(lines, keys);
  expect([valid, laterLeaves]).toEqual([true, 6]);
  const edited = lines.map((line) => line.replace('\\"to\\":\\"bo\\"', '\\"to\\":\\"eve\\"'));
  expect(verifyLines(edited, keys).discrepancies).toEqual([{ id: second.id, problem: "altered" }]);

  const size = readCheckpoint(older).size;
  const leaves = lines.filter((line) => line.startsWith('{"leaf"'));
  const others = lines.slice(1, -1).filter((line) => !leaves.includes(line) && !line.includes(second.id));
  const backdated = [
    JSON.stringify({ bundle: 1, checkpoint: older }),
    ...leaves.slice(0, size),
    ...others,
    ...leaves.slice(size),
    lines.at(-1),
  ];
  expect(verifyLines(backdated, keys, checkpoint).faults).toEqual([
    expect.stringContaining("does not extend your checkpoint"),
  ]);
  expect(() => verifyLines(lines.slice(0, -1), keys)).toThrow("cut short");
});

test("the duty that signs checkpoints comes round several times in 5 s, and one round signs a backlog", async () => {
  await using desk = await start();
  const { ledgerLog, documents } = desk.harness.adapter;
  const { size } = readCheckpoint(await desk.client().ledger.checkpoint());
  await desk.harness.service("api").stop();
  const deed = { type: "tool.switched", by: "ana", subject: "pay" } as const;
  await ledgerLog.post(Array.from({ length: 2500 }, () => actEntry(deed, new Date().toISOString())));
  const duty = ledgerLogDuty({ store: storeOn(desk.harness.adapter), settings: desk.harness.env });
  await duty.runOnce();
  expect(duty.everyMs).toBeLessThanOrEqual(5000 / 3);
  expect(readCheckpoint(JSON.parse(await documents.get("ledger-head", "")).note).size).toBe(size + 2500);
});

test("a checkpoint that a failover takes back as it is read is not handed out", async () => {
  await using desk = await start();
  const [client, { adapter }] = [desk.client(), desk.harness];
  await desk.pay("ana");
  await client.ledger.checkpoint();
  const replica = adapter.replicate();
  await desk.pay("bo");
  await client.ledger.checkpoint();
  const store = storeOn(adapter);
  await store.writer.beat();
  const { get } = adapter.documents;
  const reading = vi.spyOn(adapter.documents, "get").mockImplementationOnce(async (...given) => {
    const head = await get(...given);
    adapter.failOverTo(replica);
    return head;
  });
  const { note } = await store.ledgerLog.checkpoint();
  expect(reading.mock.calls[0]).toEqual(["ledger-head", ""]);
  expect(await audit(client, { checkpoint: note })).toMatchObject({ valid: true, effects: 1 });
});

test("a proof of an effect that changes as it is read has the leaf of the record that it gives", async () => {
  await using desk = await start();
  const [client, { ledgerLog }] = [desk.client(), desk.harness.adapter];
  const { id, taskId } = await desk.pay("ana");
  await client.ledger.checkpoint();
  const { newest } = ledgerLog;
  vi.spyOn(ledgerLog, "newest").mockImplementationOnce(async (ids) => {
    const indexes = await newest(ids);
    await client.erasures.create({ taskId, ledger: "erase" });
    return indexes;
  });
  const { entry, record } = await client.effects.proof(id);
  expect(JSON.parse(atob(entry))).toMatchObject({ change: "erased", sha256: recordHash(record) });
});

test("a webhook gets the checkpoint once an hour has passed, and only if the log has grown", async () => {
  const sent: { type: string; data: { checkpoint: string } }[] = [];
  await using receiver = await serve(({ body }) => sent.push(JSON.parse(body)) && { status: 204 });
  const secret = `whsec_${btoa("a secret of 24 letters..")}`;
  await using desk = await start({
    "rienda.yaml": `webhooks: [{ url: "${receiver.url}", secret: ${secret}, events: [ledger.checkpoint] }]`,
  });
  const { documents } = desk.harness.adapter;
  const mark = () => documents.get("announcement", "checkpoint");
  async function age(minutes: number): Promise<string> {
    const last = JSON.parse(await until("a mark", mark));
    const text = JSON.stringify({ ...last, at: last.at - minutes * 60_000 });
    await documents.write([{ kind: "announcement", id: "checkpoint", text }]);
    return text;
  }
  async function expectNoneAfter(minutes: number): Promise<void> {
    const aged = await age(minutes);
    await announceCheckpoint(storeOn(desk.harness.adapter), []);
    expect(await mark()).toBe(aged);
  }
  await desk.pay("ana");
  const checkpoint = await desk.client().ledger.checkpoint();
  await expectNoneAfter(58);
  const due = await age(2);
  await until("the webhook", async () => sent.length > 0 && (await mark()) !== due);
  await expectNoneAfter(61);
  expect(sent).toMatchObject([{ type: "ledger.checkpoint", data: { checkpoint, size: 3 } }]);
});

test("a leaf that is missing at one read, as across a failover, is no damage, and one that stays missing is", async () => {
  await using desk = await start();
  const client = desk.client();
  const { id } = await desk.pay("ana");
  const { size } = readCheckpoint(await client.ledger.checkpoint());
  const { ledgerLog: port } = desk.harness.adapter;
  const read = port.rows.bind(port);
  const rows = vi.spyOn(port, "rows");
  /** Only the next read of the second leaf, which every tree of two or three leaves needs, finds nothing. */
  function missOnce() {
    let hasMissed = false;
    rows.mockImplementation(async (indexes) => {
      if (hasMissed || !indexes.includes(1)) return read(indexes);
      hasMissed = true;
      return [];
    });
  }

  missOnce();
  expect((await client.effects.proof(id)).record).toContain(id);
  missOnce();
  expect((await client.http.get("/v1/ledger/consistency", { from: 1, to: size })).proof).toHaveLength(2);
  missOnce();
  const pause = await client.pauses.create({ reason: "A new leaf." });
  expect((await client.effects.proof(id)).record).toContain(id);
  expect(await client.acts.all({ subject: pause.id })).toHaveLength(1);
  rows.mockResolvedValue([]);
  await expect(client.http.get("/v1/ledger/consistency", { from: 1, to: size })).rejects.toMatchObject({
    code: "log_damaged",
  });
});
