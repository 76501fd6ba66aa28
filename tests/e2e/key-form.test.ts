import { createHmac } from "node:crypto";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { Folder, Rig, serve, until } from "@rienda/testing";
import { describe, expect, test } from "vitest";
import { dump, restore as storeDump } from "../formats/dump.ts";
import { callTool, PROBE, runsOf, tool, useRig } from "./workbench.ts";

const typescript = (key: string) => `export default {
  description: "Pays.", effect: "irreversible", execute: () => "paid", key: ({ invoice }, ctx) => ${key},
  inputSchema: { type: "object", properties: { invoice: { type: "string" }, why: {} } },
};`;
const python = (key: string) => `schema = {"name": "wire", "description": "Pays.", "effect": "irreversible",
    "parameters": {"type": "object", "properties": {"invoice": {"type": "string"}, "why": {}}}}
def key(invoice): return ${key}
def wire(invoice, why): return "paid"`;

const withVariables = (key: string) =>
  typescript(key).replace("effect:", 'env: ["KEY_FORM", "INVOICE_SECRET"], effect:');
const SIGNED =
  'process.getBuiltinModule("crypto").createHmac("sha256", process.env.INVOICE_SECRET).update(invoice).digest("hex")';

const OPTIONS = { inProcess: "services", files: { "policy.yaml": 'rules: [{ tool: "*", decision: allow }]' } } as const;
let rig: Rig;
useRig(OPTIONS, (started) => {
  rig = started;
});

async function deploy(files: Record<string, string>) {
  rig.project.write(files);
  await rig.service("tool-worker").reload();
}

/** The effect that the call made, or the one that it is said to repeat. No two calls give the same reason. */
async function pay(tool: string, invoice: string, metadata = {}) {
  const { id, status } = await callTool(rig, tool, { invoice, why: crypto.randomUUID() }, metadata);
  if (status === "waiting") return { repeats: (await rig.api.pendingApproval(id)).similarTo };
  const [effect] = await rig.api.effects(id);
  return effect ? { made: effect.id } : { isDuplicate: true };
}

// These come first, because a new time zone or locale reloads every tool that the project has.
test.each([
  {
    tool: "flagged",
    key: 'process.env.KEY_FORM === "padded" ? invoice.padStart(4, "0") : invoice',
    before: "KEY_FORM=plain",
    after: "KEY_FORM=padded",
  },
  { tool: "signed", key: SIGNED, before: "INVOICE_SECRET=first-secret", after: "INVOICE_SECRET=second-secret" },
  { tool: "dated", key: "invoice + new Date(0).toDateString()", before: "TZ=UTC", after: "TZ=America/Lima" },
  { tool: "local", key: "invoice + (1.5).toLocaleString()", before: "LC_ALL=en_US.UTF-8", after: "LC_ALL=de_DE.UTF-8" },
])("a new form is noticed if it comes from the variable $after", async ({ tool, key, before, after }) => {
  await deploy({ [`tools/${tool}.mjs`]: withVariables(key), ".env": before });
  const first = await pay(tool, "19");
  await deploy({ ".env": after });
  expect(await pay(tool, "19")).toEqual({ repeats: first.made });
});

test.each([
  {
    tool: "pay",
    before: { "tools/pay.mjs": typescript("invoice") },
    after: { "tools/pay.mjs": typescript("btoa(invoice)") },
  },
  {
    tool: "wire",
    before: { "tools/wire.py": python("invoice") },
    after: { "tools/wire.py": python('"invoice:" + invoice') },
  },
  {
    tool: "card",
    before: { "tools/card.mjs": typescript("invoice"), "rienda.yaml": "{}" },
    after: { "rienda.yaml": `tools: { card: { key: '"invoice:" + args.invoice' } }` },
  },
])(
  "when a deploy or its rollback changes the form of the keys of $tool, a repeat asks",
  async ({ tool, before, after }) => {
    await deploy(before);
    const first = await pay(tool, "I-1");
    await deploy(after);
    expect(await pay(tool, "I-1")).toEqual({ repeats: first.made });
    const second = await pay(tool, "I-2");
    expect([second, await pay(tool, "I-2")]).toEqual([{ made: expect.any(String) }, { isDuplicate: true }]);

    await deploy(before);
    expect([await pay(tool, "I-1"), await pay(tool, "I-2")]).toEqual([{ isDuplicate: true }, { repeats: second.made }]);
  },
);

test("an earlier effect's key is made with its own metadata, and one that was freed stops nothing", async () => {
  await deploy({ "tools/bill.mjs": typescript("ctx.metadata.shop + invoice") });
  const [kept, freed] = [await pay("bill", "I-1", { shop: "a" }), await pay("bill", "I-2", { shop: "a" })];
  await rig.api.ok("DELETE", `/v1/effects/${freed.made}/key`, { note: "Returned." });
  await deploy({ "tools/bill.mjs": typescript("ctx.metadata.shop + '/' + invoice") });
  expect([
    await pay("bill", "I-1", { shop: "b" }),
    await pay("bill", "I-2", { shop: "a" }),
    await pay("bill", "I-1", { shop: "a" }),
  ]).toEqual([{ made: expect.any(String) }, { made: expect.any(String) }, { repeats: kept.made }]);
});

test("a tool learns the keys of others in its scope, also of one that is gone", async () => {
  const shared = (key: string) => typescript(key).replace("effect:", 'keyScope: "bills", effect:');
  await deploy({ "tools/byWire.mjs": shared("invoice"), "tools/byPost.mjs": shared("invoice") });
  const [byWire, byPost] = [await pay("byWire", "S-1"), await pay("byPost", "S-2")];
  rig.project.remove("tools/byPost.mjs");
  await deploy({ "tools/byWire.mjs": shared("btoa(invoice)"), "tools/byCard.mjs": shared("btoa(invoice)") });
  expect([await pay("byCard", "S-1"), await pay("byCard", "S-2")]).toEqual([
    { repeats: byWire.made },
    { repeats: byPost.made },
  ]);
});

test.each([
  { tool: "throws", failure: "JSON.parse('')" },
  { tool: "exits", failure: "process.exit(1)" },
])(
  "if the new key $tool on an earlier effect, that effect is known by the ids in its key",
  async ({ tool, failure }) => {
    await deploy({ [`tools/${tool}.mjs`]: typescript("'old:' + invoice") });
    const first = await pay(tool, `${tool}-1`, { isOld: true });
    // A call has too few tries to lose a runner on each of these.
    for (const n of [3, 4]) await pay(tool, `${tool}-${n}`, { isOld: true });
    await deploy({ [`tools/${tool}.mjs`]: typescript(`ctx.metadata.isOld ? ${failure} : "new:" + invoice`) });
    expect([await pay(tool, `${tool}-2`), await pay(tool, `${tool}-1`)]).toEqual([
      { made: expect.any(String) },
      { repeats: first.made },
    ]);
  },
);

test("an effect on which the runner died by chance is asked about again", async () => {
  await deploy({ "tools/unlucky.mjs": typescript("btoa(invoice)") });
  const first = await pay("unlucky", "U-1");
  const diesOnce = `existsSync(mark) ? "new:" + btoa(invoice) : (writeFileSync(mark, ""), process.exit(1))`;
  const imports =
    'import { existsSync, writeFileSync } from "node:fs"; const mark = new URL("../died", import.meta.url);';
  await deploy({ "tools/unlucky.mjs": `${imports}\n${typescript(diesOnce)}` });
  expect(await pay("unlucky", "U-1")).toEqual({ repeats: first.made });
});

test.each(["all", "part"])(
  "a worker learns the earlier keys again when the store has lost %s of that work",
  async (lost) => {
    await using own = await Rig.start({ ...OPTIONS, store: "redis" });
    const deployed = async (key: string) => {
      own.project.write({ "tools/pay.mjs": typescript(key) });
      await own.service("tool-worker").reload();
    };
    const payAgain = () => callTool(own, "pay", { invoice: "I-1" });
    await deployed("invoice");
    await payAgain();
    await deployed("btoa(invoice)");
    const restore = own.redis.backUp();
    expect((await payAgain()).waitingOn).toMatchObject([{ type: "approval" }]);

    // A worker goes on after a failover, and may then mark as done what the store has lost.
    const marks = (await dump(own.redis.client)).filter(([, key]) => /key-fences|rekeyed-through/.test(key));
    await restore();
    if (lost === "part") await storeDump(own.redis.client, marks);
    const pause = await until("the pause", async () => (await own.api.send("GET", "/v1/pauses")).body.data?.[0]);
    await own.api.ok("DELETE", `/v1/pauses/${pause.id}`);
    expect((await payAgain()).waitingOn).toMatchObject([{ type: "approval" }]);
  },
);

test("a new form is noticed if only the oldest of many effects shows it", async () => {
  await deploy({ "tools/pad.mjs": typescript("invoice") });
  const first = await pay("pad", "17");
  await Promise.all(Array.from({ length: 120 }, (_, n) => pay("pad", `${1000 + n}`)));
  await deploy({ "tools/pad.mjs": typescript('invoice.padStart(4, "0")') });
  expect([await pay("pad", "17"), await pay("pad", "1000")]).toEqual([{ repeats: first.made }, { isDuplicate: true }]);
});

test.each([
  { tool: "reloaded", apply: () => rig.service("tool-worker").reload() },
  { tool: "relaunched", apply: () => callTool(rig, "relaunched", { invoice: "exit" }) },
])("a new form is noticed if it comes from a dependency, once the tool is $tool", async ({ tool, apply }) => {
  const install = (body: string) => ({
    "node_modules/slug/index.js": `module.exports = (text) => ${body};`,
    "pnpm-lock.yaml": `packages: { slug: { integrity: "${btoa(body)}" } }`,
  });
  const source = typescript("slug(invoice)").replace(
    "() =>",
    '({ invoice }) => invoice === "exit" ? process.exit(1) :',
  );
  await deploy({ ...install("text"), [`tools/${tool}.mjs`]: `import slug from "slug";\n${source}` });
  const first = await pay(tool, "D/1");
  rig.project.write(install('text.replace("/", "-")'));
  await apply();
  expect(await pay(tool, "D/1")).toEqual({ repeats: first.made });
});

test("a Python key that depends on the order of a set is the same in each process", async () => {
  const source = python('"".join(set(invoice))').replaceAll("wire", "jumble");
  await deploy({ "tools/jumble.py": source.replace('return "paid"', "import os; os._exit(1)") });
  const invoice = "abcdefghijklmnop";
  const { id } = await callTool(rig, "jumble", { invoice, why: "first" });
  const again = await callTool(rig, "jumble", { invoice, why: "again" });
  expect([await rig.api.effects(id), await rig.api.effects(again.id)]).toMatchObject([[{ status: "in_doubt" }], []]);
});

test("a new form is noticed if it comes from a new Python, once the tool is relaunched", async () => {
  const install = (version: string) => ({ ".venv/sitecustomize.py": `import sys; sys.version = "${version}"` });
  await using own = await Rig.start({ ...OPTIONS, files: { ...OPTIONS.files, ...install("3.12.0") } });
  own.project.write({
    ".venv/bin/python": '#!/bin/sh\nPYTHONPATH=.venv exec python3 "$@"',
    "tools/wire.py": `import os, sys\n${python("sys.version + invoice").replace('"paid"', "os._exit(1)")}`,
  });
  chmodSync(join(own.project.path, ".venv/bin/python"), 0o755);
  await own.service("tool-worker").reload();
  const [first] = await own.api.effects((await callTool(own, "wire", { invoice: "I-1", why: "first" })).id);
  own.project.write(install("3.13.0"));
  const again = await callTool(own, "wire", { invoice: "I-1", why: "again" });
  expect((await own.api.pendingApproval(again.id)).similarTo).toBe(first.id);
});

describe("a keyed tool that has a secret", () => {
  const files = { ...OPTIONS.files, "tools/pay.mjs": withVariables(SIGNED), ".env": "INVOICE_SECRET=first-secret" };

  test("has the same stored version after a restart, and another under another signing key", async () => {
    await using own = await Rig.start({ ...OPTIONS, store: "redis", files });
    async function versionsAfterRestart(env: Record<string, string>) {
      for (const name of ["api", "tool-worker"] as const) {
        await own.remove(own.service(name));
        await own.add(name, { env });
      }
      await callTool(own, "pay", { invoice: crypto.randomUUID() });
      return (await dump(own.redis.client)).filter(([, key]) => key.includes("rekeyed-through")).length;
    }
    const other = { RIENDA_SIGNING_KEY: btoa("k".repeat(32)) };
    expect([await versionsAfterRestart({}), await versionsAfterRestart({})]).toEqual([1, 1]);
    // So the store and the project together are not enough to test a guess at the secret.
    expect(await versionsAfterRestart(other)).toBe(2);
  });

  test("waits in a new worker until an API runs, while one with no secret goes on", async () => {
    const plain = typescript("invoice").replace('() => "paid"', '(args, ctx) => record("plain", args, ctx)');
    await using own = await Rig.start({
      ...OPTIONS,
      files: { ...files, ...PROBE, "tools/plain.mjs": `import { record } from "./_probe.js";\n${plain}` },
    });
    await own.service("tool-worker").stop();
    const start = (tool: string) => own.api.post(`/v1/tools/${tool}/calls`, { args: { invoice: tool } });
    const [waiting, going] = [await start("pay"), await start("plain")];
    await own.service("api").stop();
    await own.service("tool-worker").restart();
    await until("the wait", () => own.logs.includes("waits for the API") && runsOf(own, going.id)[0]);
    await own.service("api").restart();
    expect((await own.api.finished(waiting.id)).output).toBe("paid");
  });
});

test("an imported tool whose source fails to load is not taken for a renamed one", async () => {
  await using shop = await serve(() => ({ status: 200, body: {} }));
  const parameters = [{ name: "invoice", in: "query", schema: { type: "string" } }];
  const paths = { "/ship": { post: { operationId: "ship", parameters, responses: {} } } };
  const spec = JSON.stringify({ openapi: "3.1.0", info: { title: "Shop", version: "1" }, paths });
  await using own = await Rig.start({
    ...OPTIONS,
    files: {
      ...OPTIONS.files,
      "shop.json": spec,
      "rienda.yaml": `openapi: { shop: { spec: shop.json, baseUrl: "${shop.url}", operations: [ship] } }
tools: { shop__ship: { key: args.invoice } }`,
      "tools/refund.mjs": typescript("'refund:' + invoice"),
    },
  });
  expect((await callTool(own, "shop__ship", { invoice: "O-1" })).status).toBe("succeeded");
  own.project.write({ "shop.json": "{" });
  await own.service("tool-worker").reload();
  expect((await callTool(own, "refund", { invoice: "O-1" })).status).toBe("succeeded");
});

test.each([
  { tool: "encoded", source: typescript("btoa(invoice)"), args: { invoice: "encoded-1" } },
  {
    tool: "rewritten",
    source: typescript("'bill:' + invoice")
      .replaceAll("invoice", "bill")
      .replace("properties", 'required: ["bill"], $&'),
    args: { bill: "rewritten-1" },
  },
])("a new form is noticed if the tool is also renamed, as $tool", async ({ tool, source, args }) => {
  await deploy({ "tools/former.mjs": typescript("'former:' + invoice") });
  const first = await pay("former", `${tool}-1`);
  rig.project.remove("tools/former.mjs");
  await deploy({ [`tools/${tool}.mjs`]: source });
  const { id, status } = await callTool(rig, tool, args);
  expect(status).toBe("waiting");
  expect((await rig.api.pendingApproval(id)).similarTo).toBe(first.made);
});

test("an effect that ran again under a new form is known after a rollback", async () => {
  const dying = typescript("invoice").replace('() => "paid"', "() => process.exit(1)");
  await deploy({ "tools/retry.mjs": dying });
  const { id } = await callTool(rig, "retry", { invoice: "R-1" });
  const [{ id: effectId, doubt, createdAt }] = await rig.api.effects(id);
  // A version reads the effects of its last moments again, which would find this one by chance.
  await until("a later time", () => Date.now() > Date.parse(createdAt) + 1000);
  await deploy({ "tools/retry.mjs": `${dying} // The last version before the change.` });
  await callTool(rig, "retry", { invoice: "R-2" });

  await deploy({ "tools/retry.mjs": typescript("btoa(invoice)") });
  await rig.api.post(`/v1/effects/${effectId}/resolution`, { outcome: "did_not_happen", doubtId: doubt.id });
  await until("the second try", async () => (await rig.api.effects(id))[0].status === "done");
  await deploy({ "tools/retry.mjs": `${dying} // The last version before the change.` });
  const again = await callTool(rig, "retry", { invoice: "R-1" });
  expect((await rig.api.pendingApproval(again.id)).similarTo).toBe(effectId);
});

describe("in a rolling deploy", () => {
  const block = tool(`effect: "read", inputSchema: z.object({ name: z.string() }),
    execute: (args, ctx) => (record("block", args, ctx), released(args.name))`);

  /** Replaces the workers with one that has so many slots. `addNewer` starts a second, on a changed copy of the project. */
  async function startOlder(files: Record<string, string>, changes: Record<string, string>, slots = 1) {
    const env = { RIENDA_CONCURRENCY: String(slots) };
    rig.project.write({ ...PROBE, "tools/block.ts": block, ...files });
    rig.project.remove("runs.jsonl");
    const newer = new Folder(changes, rig.project.path);
    for (const worker of rig.replicas.filter(({ name }) => name === "tool-worker")) await rig.remove(worker);
    await rig.add("tool-worker", { env });
    const addNewer = () => rig.add("tool-worker", { env, args: ["--project", newer.path] });
    return Object.assign(newer, { addNewer });
  }

  /** Fills the only slot of the worker that is free, and gives a function that frees it again. */
  async function occupy(project: Folder) {
    const name = crypto.randomUUID();
    const { id } = await rig.api.post("/v1/tools/block/calls", { args: { name } });
    await until("the block", () => runsOf({ project }, id)[0]);
    return () => project.write({ [name]: "" });
  }

  test.each([
    { tool: "send", key: "'invoice:' + invoice", agreed: "I-0", differing: ["I-1", "I-2"] },
    { tool: "post", key: 'invoice.padStart(4, "0")', agreed: "1000", differing: ["17", "18"] },
  ])("each version knows the other's effects, with the key $key", async ({ tool, key, agreed, differing }) => {
    const [late, ofNewer] = differing as [string, string];
    const file = `tools/${tool}.mjs`;
    using newer = await startOlder({ [file]: typescript("invoice") }, { [file]: typescript(key) });
    await pay(tool, agreed);
    const freeOlder = await occupy(rig.project);
    await newer.addNewer();
    expect(await pay(tool, agreed)).not.toHaveProperty("made");
    const byNewer = await pay(tool, ofNewer);

    const freeNewer = await occupy(newer);
    freeOlder();
    expect(await pay(tool, ofNewer)).toEqual({ repeats: byNewer.made });
    const byOlder = await pay(tool, late);

    const finish = await occupy(rig.project);
    freeNewer();
    expect(await pay(tool, late)).toEqual({ repeats: byOlder.made });
    finish();
  });

  test.each([
    { older: "race", newer: "race" },
    { older: "outgoing", newer: "incoming" },
  ])("if $older and a newer $newer get one call at the same moment, one runs and one asks", async (names) => {
    const held = (key: string) =>
      `import { record, released } from "./_probe.js";\n${typescript(key)}`.replace(
        "effect:",
        'facts: async (args, ctx) => (record("facts", args, ctx), released(args.invoice)), effect:',
      );
    using newer = await startOlder(
      { [`tools/${names.older}.mjs`]: held("invoice") },
      { [`tools/${names.newer}.mjs`]: held("btoa(invoice)") },
    );
    if (names.older !== names.newer) newer.remove(`tools/${names.older}.mjs`);
    const invoice = `${names.older}-1`;
    async function judging(tool: string, project: Folder) {
      const { id } = await rig.api.post(`/v1/tools/${tool}/calls`, { args: { invoice } });
      await until("its facts", () => runsOf({ project }, id)[0]);
      return id;
    }
    const first = await judging(names.older, rig.project);
    await newer.addNewer();
    const second = await judging(names.newer, newer);

    // The older version goes last, so it is the one that has to learn of the other's effect.
    newer.write({ [invoice]: "" });
    expect((await rig.api.settled(second)).status).toBe("succeeded");
    rig.project.write({ [invoice]: "" });
    expect((await rig.api.settled(first)).waitingOn).toMatchObject([{ type: "approval" }]);
  });

  test("the older version goes on while the newer one reads the ledger", async () => {
    const slow = typescript('(record("key", {}, ctx), released("read").then(() => btoa(invoice)))');
    using newer = await startOlder(
      { "tools/slow.mjs": typescript("invoice") },
      { "tools/slow.mjs": `import { record, released } from "./_probe.js";\n${slow}` },
    );
    await pay("slow", "slow-1");
    const freeOlder = await occupy(rig.project);
    await newer.addNewer();
    const ofNewer = pay("slow", "slow-2");
    await until("the reading", () => runsOf({ project: newer })[0]);
    freeOlder();
    const { made } = await pay("slow", "slow-2");
    newer.write({ read: "" });
    expect([made, await ofNewer]).toEqual([expect.any(String), { repeats: made }]);
  });

  test.each([
    {
      tool: "busy",
      before: { "tools/busy.mjs": typescript("invoice") },
      after: { "tools/busy.mjs": typescript("btoa(invoice)") },
    },
    {
      tool: "rotated",
      before: { "tools/rotated.mjs": withVariables(SIGNED), ".env": "INVOICE_SECRET=first-secret" },
      after: { ".env": "INVOICE_SECRET=second-secret" },
    },
  ])("two busy versions of $tool both work, and pay each invoice once", async ({ tool, before, after }) => {
    using newer = await startOlder(before, after, 8);
    await newer.addNewer();
    const invoices = Array.from({ length: 100 }, (_, n) => `${tool}-${n}`);
    await Promise.all(invoices.flatMap((invoice) => [pay(tool, invoice), pay(tool, invoice)]));
    const effects = await rig.api.list(`/v1/effects?tool=${tool}&limit=200`);
    expect(effects.map(({ args }) => args.invoice).sort()).toEqual(invoices.sort());
    const olderKeyOf = (invoice: string) =>
      tool === "busy" ? invoice : createHmac("sha256", "first-secret").update(invoice).digest("hex");
    expect(new Set(effects.map(({ key, args }) => key === olderKeyOf(args.invoice)))).toEqual(new Set([true, false]));
  });
});
