import { Folder, type Rig, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { callTool, PROBE, runsOf, tool, useRig } from "./workbench.ts";

const typescript = (key: string) => `export default {
  description: "Pays.", effect: "irreversible", execute: () => "paid", key: ({ invoice }, ctx) => ${key},
  inputSchema: { type: "object", properties: { invoice: { type: "string" }, why: {} } },
};`;
const python = (key: string) => `schema = {"name": "wire", "description": "Pays.", "effect": "irreversible",
    "parameters": {"type": "object", "properties": {"invoice": {"type": "string"}, "why": {}}}}
def key(invoice): return ${key}
def wire(invoice, why): return "paid"`;

let rig: Rig;
useRig({ inProcess: "services", files: { "policy.yaml": 'rules: [{ tool: "*", decision: allow }]' } }, (started) => {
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

test("in a rolling deploy, each version knows the other's effects", async () => {
  const block = tool(`effect: "read", inputSchema: z.object({ name: z.string() }),
    execute: (args, ctx) => (record("block", args, ctx), released(args.name))`);
  rig.project.write({ ...PROBE, "tools/block.ts": block, "tools/send.mjs": typescript("invoice") });
  using newer = new Folder({ "tools/send.mjs": typescript("'invoice:' + invoice") }, rig.project.path);
  await rig.remove(rig.service("tool-worker"));
  const env = { RIENDA_CONCURRENCY: "1" };
  await rig.add("tool-worker", { env });
  /** Fills the only slot of the worker that is free, and gives a function that frees it again. */
  async function occupy(name: string, project: Folder) {
    const { id } = await rig.api.post("/v1/tools/block/calls", { args: { name } });
    await until("the block", () => runsOf({ project }, id)[0]);
    return () => project.write({ [name]: "" });
  }

  const ofOlder = await pay("send", "I-1");
  const freeOlder = await occupy("first", rig.project);
  await rig.add("tool-worker", { env, args: ["--project", newer.path] });
  expect(await pay("send", "I-1")).toEqual({ repeats: ofOlder.made });
  const ofNewer = await pay("send", "I-2");

  const freeNewer = await occupy("second", newer);
  freeOlder();
  expect(await pay("send", "I-2")).toEqual({ repeats: ofNewer.made });
  const late = await pay("send", "I-3");

  const finish = await occupy("third", rig.project);
  freeNewer();
  expect(await pay("send", "I-3")).toEqual({ repeats: late.made });
  finish();
});
