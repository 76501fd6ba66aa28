import { call, calls, type Harness } from "@rienda/testing";
import { expect, test } from "vitest";
import { callTool, useHarness } from "../e2e/workbench.ts";
import { Bank, CLERK } from "./bank.ts";

const bank = new Bank();
const { pay } = bank.tools;
let harness: Harness;
useHarness(
  {
    tools: { pay, wire: { ...pay, keyScope: "pay" }, card: pay },
    files: { ...CLERK, "policy.yaml": 'rules: [{ tool: "*", decision: allow }]' },
  },
  (started) => {
    harness = started;
  },
);

const run = (to: string, ...tools: string[]) =>
  harness.api.run({
    agent: "clerk",
    input: harness.model.script(calls(...tools.map((tool) => call(tool, { to })))).input,
  });
const observed = async (to: string, tool: string) => (await harness.api.observations((await run(to, tool)).id))[0];

async function undo(task, request = {}) {
  const [effect] = await harness.api.effects(task.id);
  await harness.api.finished((await harness.api.post(`/v1/effects/${effect.id}/undo`, request)).id);
}

test("tools with one scope act once under a key, and ask about another spelling of it", async () => {
  await Promise.all([run("a", "pay", "wire"), run("a", "wire")]);
  expect(bank.kindsFor("a")).toEqual(["pay"]);
  expect(await run("A ", "wire")).toMatchObject({ waitingOn: [{ type: "approval" }] });
});

test("an undo is told to the scope's other tools, and can free the key for them", async () => {
  await undo(await run("b", "wire"));
  expect(await observed("b", "pay")).toMatchObject({ duplicate: true, undone: true });
  await undo(await run("c", "wire"), { releaseKey: true });
  await run("c", "pay");
  expect(bank.kindsFor("c")).toEqual(["pay", "undo", "pay"]);
});

test("a tool that rienda.yaml moves into a scope repeats neither the scope's effects nor its own", async () => {
  await Promise.all([run("d", "card"), run("e", "pay")]);
  harness.project.write({ "rienda.yaml": "tools: { card: { keyScope: pay } }" });
  await harness.service("tool-worker").reload();
  expect(await observed("d", "card")).toMatchObject({ error: { code: "denied" } });
  expect(await observed("e", "card")).toMatchObject({ duplicate: true });
  expect([bank.kindsFor("d"), bank.kindsFor("e")]).toEqual([["pay"], ["pay"]]);
});

const reload = () => harness.service("tool-worker").reload();

/** Writes or deletes tools whose key is their one argument, and deploys them. */
async function deploy(tools: Record<string, string | null>, more = "") {
  for (const [name, field] of Object.entries(tools)) {
    const source = `export default { description: "Settles.", effect: "irreversible", execute: () => "settled", ${more}
      inputSchema: { type: "object", properties: { ${field}: {} } }, key: (args) => args.${field} };`;
    if (field === null) harness.project.remove(`tools/${name}.mjs`);
    else harness.project.write({ [`tools/${name}.mjs`]: source });
  }
  await reload();
}

/** The effect that the call made, or else the one that it is said to repeat. */
async function effectOf(tool: string, args: object) {
  const { id, status } = await callTool(harness, tool, args);
  return status === "waiting"
    ? (await harness.api.pendingApproval(id)).similarTo
    : (await harness.api.effects(id))[0].id;
}

test.each([
  { how: "alone", field: "invoice", overlaps: false },
  { how: "with its arguments", field: "invoiceId", overlaps: false },
  { how: "over two deploys", field: "invoice", overlaps: true },
])(
  "a tool that is renamed $how asks before it uses a key that its former name holds",
  async ({ how, field, overlaps }) => {
    const [before, after] = ["settle", "clear"].map((name) => `${name}_${how.replaceAll(" ", "_")}`);
    await deploy({ [before]: "invoice" });
    const first = await effectOf(before, { invoice: how });
    if (overlaps) await deploy({ [after]: field });
    await deploy({ [before]: null, [after]: field });
    await reload();
    expect(await effectOf(after, { [field]: how })).toBe(first);

    const second = await effectOf(after, { [field]: `${how} 2` });
    expect(second).not.toBe(first);
    await deploy({ [before]: "invoice", [after]: null });
    expect(await effectOf(before, { invoice: `${how} 2` })).toBe(second);
  },
);

test("a removed tool's keys ask for every tool but one that names its own keyScope, and a broken tool's for none", async () => {
  await deploy({ bill: "order", archive: "order" });
  const billed = [await effectOf("bill", { order: "O-1" }), await effectOf("bill", { order: "O-2" })];
  harness.project.write({ "tools/bill.mjs": "export default {" });
  await reload();
  expect(await effectOf("archive", { order: "O-2" })).not.toBe(billed[1]);

  await deploy({ bill: null, ship: "order" }, 'keyScope: "ship",');
  expect(await effectOf("archive", { order: "O-1" })).toBe(billed[0]);
  expect(await effectOf("ship", { order: "O-1" })).not.toBe(billed[0]);
});
