import { Rig, serve, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { dump, restore as storeDump } from "../formats/dump.ts";
import { deploy, OPTIONS, pay, python, typescript } from "./keyed-tools.ts";
import { callTool, useRig } from "./workbench.ts";

let rig: Rig;
useRig(OPTIONS, (started) => {
  rig = started;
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
    await deploy(rig, before);
    const first = await pay(rig, tool, "I-1");
    await deploy(rig, after);
    expect(await pay(rig, tool, "I-1")).toEqual({ repeats: first.made });
    const second = await pay(rig, tool, "I-2");
    expect([second, await pay(rig, tool, "I-2")]).toEqual([{ made: expect.any(String) }, { isDuplicate: true }]);

    await deploy(rig, before);
    expect([await pay(rig, tool, "I-1"), await pay(rig, tool, "I-2")]).toEqual([
      { isDuplicate: true },
      { repeats: second.made },
    ]);
  },
);

test("an earlier effect's key is made with its own metadata, and one that was freed stops nothing", async () => {
  await deploy(rig, { "tools/bill.mjs": typescript("ctx.metadata.shop + invoice") });
  const [kept, freed] = [await pay(rig, "bill", "I-1", { shop: "a" }), await pay(rig, "bill", "I-2", { shop: "a" })];
  await rig.api.ok("DELETE", `/v1/effects/${freed.made}/key`, { note: "Returned." });
  await deploy(rig, { "tools/bill.mjs": typescript("ctx.metadata.shop + '/' + invoice") });
  expect([
    await pay(rig, "bill", "I-1", { shop: "b" }),
    await pay(rig, "bill", "I-2", { shop: "a" }),
    await pay(rig, "bill", "I-1", { shop: "a" }),
  ]).toEqual([{ made: expect.any(String) }, { made: expect.any(String) }, { repeats: kept.made }]);
});

test("a tool learns the keys of others in its scope, also of one that is gone", async () => {
  const shared = (key: string) => typescript(key).replace("effect:", 'keyScope: "bills", effect:');
  await deploy(rig, { "tools/byWire.mjs": shared("invoice"), "tools/byPost.mjs": shared("invoice") });
  const [byWire, byPost] = [await pay(rig, "byWire", "S-1"), await pay(rig, "byPost", "S-2")];
  rig.project.remove("tools/byPost.mjs");
  await deploy(rig, { "tools/byWire.mjs": shared("btoa(invoice)"), "tools/byCard.mjs": shared("btoa(invoice)") });
  expect([await pay(rig, "byCard", "S-1"), await pay(rig, "byCard", "S-2")]).toEqual([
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
    await deploy(rig, { [`tools/${tool}.mjs`]: typescript("'old:' + invoice") });
    const first = await pay(rig, tool, `${tool}-1`, { isOld: true });
    // A call has too few tries to lose a runner on each of these.
    for (const n of [3, 4]) await pay(rig, tool, `${tool}-${n}`, { isOld: true });
    await deploy(rig, { [`tools/${tool}.mjs`]: typescript(`ctx.metadata.isOld ? ${failure} : "new:" + invoice`) });
    expect([await pay(rig, tool, `${tool}-2`), await pay(rig, tool, `${tool}-1`)]).toEqual([
      { made: expect.any(String) },
      { repeats: first.made },
    ]);
  },
);

test("an effect on which the runner died by chance is asked about again", async () => {
  await deploy(rig, { "tools/unlucky.mjs": typescript("btoa(invoice)") });
  const first = await pay(rig, "unlucky", "U-1");
  const diesOnce = `existsSync(mark) ? "new:" + btoa(invoice) : (writeFileSync(mark, ""), process.exit(1))`;
  const imports =
    'import { existsSync, writeFileSync } from "node:fs"; const mark = new URL("../died", import.meta.url);';
  await deploy(rig, { "tools/unlucky.mjs": `${imports}\n${typescript(diesOnce)}` });
  expect(await pay(rig, "unlucky", "U-1")).toEqual({ repeats: first.made });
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
  await deploy(rig, { "tools/pad.mjs": typescript("invoice") });
  const first = await pay(rig, "pad", "17");
  await Promise.all(Array.from({ length: 120 }, (_, n) => pay(rig, "pad", `${1000 + n}`)));
  await deploy(rig, { "tools/pad.mjs": typescript('invoice.padStart(4, "0")') });
  expect([await pay(rig, "pad", "17"), await pay(rig, "pad", "1000")]).toEqual([
    { repeats: first.made },
    { isDuplicate: true },
  ]);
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
  await deploy(rig, { "tools/former.mjs": typescript("'former:' + invoice") });
  const first = await pay(rig, "former", `${tool}-1`);
  rig.project.remove("tools/former.mjs");
  await deploy(rig, { [`tools/${tool}.mjs`]: source });
  const { id, status } = await callTool(rig, tool, args);
  expect(status).toBe("waiting");
  expect((await rig.api.pendingApproval(id)).similarTo).toBe(first.made);
});

test("an effect that ran again under a new form is known after a rollback", async () => {
  const dying = typescript("invoice").replace('() => "paid"', "() => process.exit(1)");
  await deploy(rig, { "tools/retry.mjs": dying });
  const { id } = await callTool(rig, "retry", { invoice: "R-1" });
  const [{ id: effectId, doubt, createdAt }] = await rig.api.effects(id);
  // A version reads the effects of its last moments again, which would find this one by chance.
  await until("a later time", () => Date.now() > Date.parse(createdAt) + 1000);
  await deploy(rig, { "tools/retry.mjs": `${dying} // The last version before the change.` });
  await callTool(rig, "retry", { invoice: "R-2" });

  await deploy(rig, { "tools/retry.mjs": typescript("btoa(invoice)") });
  await rig.api.post(`/v1/effects/${effectId}/resolution`, { outcome: "did_not_happen", doubtId: doubt.id });
  await until("the second try", async () => (await rig.api.effects(id))[0].status === "done");
  await deploy(rig, { "tools/retry.mjs": `${dying} // The last version before the change.` });
  const again = await callTool(rig, "retry", { invoice: "R-1" });
  expect((await rig.api.pendingApproval(again.id)).similarTo).toBe(effectId);
});
