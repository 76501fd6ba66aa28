import { Folder, type Harness, LocalService, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { callTool, useHarness } from "../e2e/workbench.ts";
import { clientOf } from "./bank.ts";

// What becomes of a call when its tool or the policy changes under it.

const SHOP_URL = "https://shop.example";
const RULES = "{ tool: [charge*, order*, upsert], decision: allow }]";

/** A tool with a JSON schema that requires this one argument. */
function requiring(name: string): string {
  return `export default {
    description: "Moves money.", effect: "irreversible",
    inputSchema: { type: "object", properties: { ${name}: { type: "number" } }, required: ["${name}"] },
    execute: (args) => args.${name}, undo: (args) => args.${name},
  };`;
}

const given: unknown[] = [];
let duringUpsert: () => Promise<unknown>;
const tools = {
  order: {
    description: "Orders.",
    effect: "irreversible",
    env: ["SHOP_URL"],
    inputSchema: {},
    facts: () => ({ cart: `${SHOP_URL}/cart` }),
    execute: (_args, { facts }) => given.push(facts) && { order: `${SHOP_URL}/orders/1` },
    undo: (_args, { facts, result }) => given.push(facts, result),
  },
  upsert: { description: "Upserts.", effect: "idempotent", inputSchema: {}, execute: () => duringUpsert() },
};
const files = {
  "policy.yaml": `rules: [${RULES}`,
  "tools/charge.mjs": requiring("amount"),
  "tools/wire.mjs": requiring("cents"),
};
let harness: Harness;
let client: ReturnType<typeof clientOf>;
useHarness({ tools, files, env: { SHOP_URL } }, (started) => {
  [harness, client] = [started, clientOf(started.api)];
});

async function deploy(changed: Record<string, string>): Promise<void> {
  harness.project.write(changed);
  await harness.service("tool-worker").reload();
}
const effectOf = async ({ id }) => (await harness.api.effects(id))[0];
const undo = async (task) => harness.api.finished((await client.effects.undo((await effectOf(task)).id)).id);

test("a tool and its undo get back the values of its variables, which are stored and shown masked", async () => {
  const task = await callTool(harness, "order");
  const undone = await undo(task);
  const facts = { cart: `${SHOP_URL}/cart` };
  expect(given).toEqual([facts, facts, { order: `${SHOP_URL}/orders/1` }]);
  expect(task.output).toEqual({ order: "[masked SHOP_URL]/orders/1" });
  const receipts = await Promise.all([task, undone].map(({ id }) => harness.api.get(`/v1/tasks/${id}/audit`)));
  expect(JSON.stringify([receipts, await client.effects.list(), harness.logs])).not.toContain("shop.example");
});

test("an undo is refused if its effect's arguments no longer fit the tool's schema", async () => {
  const task = await callTool(harness, "charge", { amount: 5 });
  await deploy({ "tools/charge.mjs": requiring("cents") });
  expect([(await undo(task)).error?.code, (await effectOf(task)).undoneBy]).toEqual(["invalid_args", null]);
});

test("a retry that was paused is judged by the policy that holds when the pause ends, and a denial leaves it in doubt", async () => {
  let [tries, pauseId] = [0, ""];
  duringUpsert = async () => {
    tries++;
    pauseId = (await client.pauses.create({ reason: "Look.", tool: "upsert" })).id;
    throw Object.assign(new Error("Reset."), { retryable: true });
  };
  const task = await callTool(harness, "upsert");
  await deploy({ "policy.yaml": `rules: [{ tool: upsert, decision: deny, reason: Not today. }, ${RULES}` });
  await client.pauses.end(pauseId);
  await until("the doubt", async () => (await effectOf(task)).status === "in_doubt");
  expect([(await effectOf(task)).doubt?.reason, tries]).toEqual([expect.stringContaining("Not today."), 1]);
});

test.each([
  ["an older version of its tool", { "tools/wire.mjs": requiring("amount") }],
  ["no such tool yet", { "tools/charge.mjs": requiring("amount") }],
])("an approved call passes by a replica that has %s", async (_name, older) => {
  const tasks = await Promise.all([1, 2, 3, 4].map((cents) => callTool(harness, "wire", { cents })));
  using project = new Folder({ "policy.yaml": "rules: []", ...older });
  const { env: variables, adapter } = harness;
  const replica = new LocalService("tool-worker", () => ({
    project: project.path,
    variables,
    adapter,
    hasLocalTools: true,
  }));
  await replica.restart();
  try {
    await Promise.all(tasks.map(({ waitingOn }) => harness.api.decide(waitingOn[0].id, "approve")));
    const finished = await Promise.all(tasks.map(({ id }) => harness.api.finished(id)));
    expect(finished.map(({ output }) => output)).toEqual([1, 2, 3, 4]);
  } finally {
    await replica.stop();
    await harness.service("tool-worker").reload();
  }
});
