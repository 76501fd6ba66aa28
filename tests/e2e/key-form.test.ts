import { Folder, Rig, until } from "@rienda/testing";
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
    await deploy({ [`tools/${tool}.mjs`]: typescript(`ctx.metadata.isOld ? ${failure} : "new:" + invoice`) });
    expect([await pay(tool, `${tool}-2`), await pay(tool, `${tool}-1`)]).toEqual([
      { made: expect.any(String) },
      { repeats: first.made },
    ]);
  },
);

test("a worker learns the earlier keys again when the store has lost that work", async () => {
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

  await restore();
  const pause = await until("the pause", async () => (await own.api.send("GET", "/v1/pauses")).body.data?.[0]);
  await own.api.ok("DELETE", `/v1/pauses/${pause.id}`);
  expect((await payAgain()).waitingOn).toMatchObject([{ type: "approval" }]);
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
