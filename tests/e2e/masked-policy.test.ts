import { type Rig, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { BARE_PROJECT, callTool, tool, useRig } from "./workbench.ts";

// What is stored and shown is masked, but a rule must still decide on the true value.

const ACCOUNT = "acct_9f8e7d6c5b4a";
const RULES = `rules:
  - { name: frozen, tool: [pay, wire, refund.undo], when: facts.account == "${ACCOUNT}", decision: deny }
  - { name: foreign, tool: move, when: args.to != "${ACCOUNT}", decision: deny }
  - { tool: move, when: args.amount > 10, decision: ask }
  - { name: broken, tool: quote, when: "timestamp(facts.account) < now || facts[facts.account] == 1", decision: deny }
  - { tool: "*", decision: allow }
`;
const effect = (more: string) =>
  tool(`effect: "irreversible", inputSchema: z.looseObject({}), execute: () => "ran", ${more}`);
const FACTS = `facts: () => ({ account: "${ACCOUNT}" })`;
const files = {
  ...BARE_PROJECT,
  ".env": `ESCROW=${ACCOUNT}\n`,
  "policy.yaml": RULES,
  "rienda.yaml": "tools: { wire: { facts: { tool: quote, args: {} } } }",
  "tools/pay.js": effect(FACTS),
  "tools/wire.js": effect(""),
  "tools/refund.js": effect(`${FACTS}, undo: () => "undone"`),
  "tools/move.js": effect('env: ["ESCROW"]'),
  "tools/quote.js": tool(`effect: "read", inputSchema: z.object({}), ${FACTS}, execute: (_args, { facts }) => facts`),
};

let rig: Rig;
useRig({ files, inProcess: "services" }, (started) => {
  rig = started;
});

test.each(["pay", "wire"])("a rule denies %s on a fact that is masked", async (name) => {
  const task = await callTool(rig, name);
  expect(task.error).toMatchObject({ code: "denied", message: expect.stringContaining("frozen") });
  expect(JSON.stringify(await rig.api.events(task.id))).not.toContain(ACCOUNT);
});

test("a rule denies an undo on a fact that is masked", async () => {
  const [{ id }] = await rig.api.effects((await callTool(rig, "refund")).id);
  const undo = await rig.api.post(`/v1/effects/${id}/undo`, {});
  expect((await rig.api.finished(undo.id)).error).toMatchObject({ code: "denied" });
});

test("a rule that fails on a masked fact does not quote it", async () => {
  const task = await callTool(rig, "quote");
  expect(task.error?.code).toBe("policy_error");
  expect(JSON.stringify(await rig.api.events(task.id)) + rig.logs).not.toContain(ACCOUNT);
});

test("a rule reads an argument that is masked, and a new policy does not deny the parked call for its mask", async () => {
  expect((await callTool(rig, "move", { to: "[masked ESCROW]", amount: 1 })).error?.code).toBe("denied");
  const { id } = await callTool(rig, "move", { to: ACCOUNT, amount: 20 });
  const approval = await rig.api.pendingApproval(id);

  const versions = async () => JSON.stringify(await rig.api.get("/v1/policy"));
  const before = await versions();
  rig.project.write({ "policy.yaml": `${RULES}  - { tool: "other*", decision: deny }\n` });
  await rig.service("tool-worker").reload();
  await until("the new policy", async () => (await versions()) !== before);
  await rig.api.decide(approval.id, "approve");
  expect((await rig.api.finished(id)).output).toBe("ran");
});
