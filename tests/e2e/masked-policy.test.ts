import { call, calls, type Rig, runRienda, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { BARE_PROJECT, callTool, errorOf, tool, useRig } from "./workbench.ts";

// What is stored and shown is masked, but a rule must still decide on the true value.

const ACCOUNT = "acct_9f8e7d6c5b4a";
const RULES = `rules:
  - { name: frozen, tool: [pay, wire, refund.undo], when: facts.account == "${ACCOUNT}", decision: deny }
  - { name: foreign, tool: move, when: args.to != "${ACCOUNT}", decision: deny }
  - { tool: move, when: args.amount > 10, decision: ask }
  - { name: broken, tool: quote, when: "timestamp(facts.account) < now || facts[facts.account] == 1", decision: deny }
  - { name: foreign book, tool: ["book*", "sync"], when: facts.account != "${ACCOUNT}", decision: deny }
  - { tool: "*", decision: allow }
`;
const LIMITS = `limits: [{ tool: book, when: facts.account == "acct_other" || has(args.counts), max: 1, window: 1d, decision: deny }]`;
const effect = (more: string) =>
  tool(`effect: "irreversible", inputSchema: z.looseObject({}), execute: () => "ran", ${more}`);
const FACTS = `facts: () => ({ account: "${ACCOUNT}" })`;
const files = {
  ...BARE_PROJECT,
  ".env": `ESCROW=${ACCOUNT}\n`,
  "policy.yaml": RULES + LIMITS,
  "rienda.yaml": `tools: { ${["wire", "book", "sync"].map((name) => `${name}: { facts: { tool: quote, args: {} } }`)} }`,
  "tools/pay.js": effect(FACTS),
  "tools/wire.js": effect(""),
  "tools/refund.js": effect(`${FACTS}, undo: () => "undone"`),
  "tools/book.js": effect('key: ({ id }) => id, undo: (_args, { facts }) => [...facts.account].join(" ")'),
  "tools/sync.js": tool(`effect: "idempotent", inputSchema: z.object({}),
    execute(args, ctx) { if (record("sync", args, ctx) === 1) throw new Error("Cut off."); return "synced"; }`),
  "tools/link.js": tool(`effect: "read", inputSchema: z.object({}), execute: () => "See /accounts/${ACCOUNT}"`),
  "tools/mail.js": effect(""),
  "tools/move.js": effect('env: ["ESCROW"]'),
  "tools/quote.js": tool(`effect: "read", inputSchema: z.object({}), ${FACTS}, execute: (_args, { facts }) => facts`),
};

let rig: Rig;
useRig({ files, inProcess: "services" }, (started) => {
  rig = started;
});

async function addRule(rule: string) {
  const versions = async () => JSON.stringify(await rig.api.get("/v1/policy"));
  const before = await versions();
  rig.project.write({ "policy.yaml": `${RULES}  - ${rule}\n${LIMITS}` });
  await rig.service("tool-worker").reload();
  await until("the new policy", async () => (await versions()) !== before);
}

test("a retry, an undo and the freeing of a key are judged on the true facts of a read tool, which no other tool gets", async () => {
  expect((await callTool(rig, "sync")).output).toBe("synced");
  const booked = async (id: string) => (await rig.api.effects((await callTool(rig, "book", { id })).id))[0];
  const undo = await rig.api.post(`/v1/effects/${(await booked("a")).id}/undo`, {});
  expect((await rig.api.finished(undo.id)).output).toBe([..."[masked ESCROW]"].join(" "));
  expect(
    (await rig.api.send("DELETE", `/v1/effects/${(await booked("b")).id}/key`, { note: "Reversed." })).status,
  ).toBe(204);
});

test("a change of a rule does not make a limit count the calls that it had passed over", async () => {
  await callTool(rig, "book", { id: "c" });
  await addRule('{ tool: "another*", decision: deny }');
  const counted = async (id: string) => (await callTool(rig, "book", { id, counts: true })).status;
  expect([await counted("d"), await counted("e")]).toEqual(["succeeded", "failed"]);
});

test("`policy explain` judges the facts that it is given", async () => {
  const facts = JSON.stringify({ account: ACCOUNT });
  const { stdout } = await runRienda(["policy", "explain", "pay", "{}", "--facts", facts, "--json"], {
    cwd: rig.project.path,
  });
  expect(JSON.parse(stdout)).toMatchObject({ decision: "deny", rule: "frozen" });
});

test("a model that copies a mask into an effect is told so, and nothing is sent", async () => {
  const mail = (body: string) => calls(call("mail", { body }));
  const { input } = rig.model.script(
    calls(call("link")),
    mail("See /accounts/[masked ESCROW]"),
    mail("See your account"),
  );
  const { id } = await rig.api.run({ agent: "worker", input });
  expect(await rig.api.observations(id)).toEqual([
    "See /accounts/[masked ESCROW]",
    errorOf("invalid_args", "[masked ESCROW]"),
    "ran",
  ]);
});

test("behind the gateway and in a thread, a variable's mask is refused and other words are not", async () => {
  const params = { name: "mail", arguments: { body: "See [masked ESCROW]" } };
  const headers = { accept: "application/json, text/event-stream" };
  const answer = await rig.api.send("POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params }, headers);
  expect(JSON.stringify(answer.body)).toContain("invalid_args");
  const { input } = rig.model.script(
    calls(call("mail", { body: "Card: [masked number]" })),
    calls(call("mail", params.arguments)),
  );
  const { id } = await rig.api.run({ agent: "worker", input, threadId: "chat" });
  expect(await rig.api.observations(id)).toEqual(["ran", errorOf("invalid_args")]);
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

  await addRule('{ tool: "other*", decision: deny }');
  await rig.api.decide(approval.id, "approve");
  expect((await rig.api.finished(id)).output).toBe("ran");
});
