import { rmSync } from "node:fs";
import { join } from "node:path";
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

test("a tool that is renamed asks before it uses a key that its former name holds", async () => {
  const source = (
    field: string,
    description = "",
  ) => `export default { description: "Settles.", effect: "irreversible", execute: () => "settled",
    inputSchema: { type: "object", properties: { ${field}: { description: "${description}" } } }, key: (args) => args.${field} };`;
  const reload = () => harness.service("tool-worker").reload();
  harness.project.write({ "tools/settle.mjs": source("invoice"), "tools/archive.mjs": source("invoice") });
  await reload();
  const [first] = await harness.api.effects((await callTool(harness, "settle", { invoice: "I-1" })).id);
  harness.project.write({
    "tools/settleInvoice.mjs": source("invoice", "Reworded."),
    "tools/ship.mjs": source("order"),
  });
  rmSync(join(harness.project.path, "tools/settle.mjs"));
  for (const _deploy of [1, 2]) await reload();

  const again = await callTool(harness, "settleInvoice", { invoice: "I-1" });
  expect(again.status).toBe("waiting");
  expect(await harness.api.pendingApproval(again.id)).toMatchObject({ similarTo: first.id });
  const others = [
    await callTool(harness, "settleInvoice", { invoice: "I-2" }),
    await callTool(harness, "ship", { order: "I-1" }),
  ];
  expect(others).toMatchObject([{ output: "settled" }, { output: "settled" }]);
  expect((await callTool(harness, "archive", { invoice: "I-1" })).output).toBe("settled");
});
