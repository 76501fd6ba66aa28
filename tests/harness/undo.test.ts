import { randomUUID } from "node:crypto";
import { verifyReceipt } from "@rienda/protocol/receipt";
import { ToolError } from "@rienda/sdk";
import type { Harness } from "@rienda/testing";
import { beforeEach, expect, test } from "vitest";
import { z } from "zod";
import { callTool, keyFor, useHarness } from "../e2e/workbench.ts";
import { Bank, clientOf } from "./bank.ts";

const POLICY = `rules:
  - { tool: pay, when: args.amount > 100, decision: ask, approvers: [finance], quorum: 2 }
  - { tool: [pay, mail], decision: allow }
  - { tool: pay.undo, when: args.amount < 10, decision: allow }
  - { tool: pay.freeKey, when: args.to == "guarded", decision: deny, reason: Not this one. }
limits:
  - { tool: pay, when: args.to == "capped", max: 1, window: 1h, decision: deny }`;

const bank = new Bank();
let harness: Harness;
let client: ReturnType<typeof clientOf>;
const references: string[] = [];
const book = {
  description: "Books.",
  effect: "irreversible",
  approval: false,
  inputSchema: z.object({
    reference: z.string().default(randomUUID),
    pages: z.number().optional(),
    due: z
      .string()
      .transform(() => performance.now())
      .optional(),
  }),
  execute({ reference, due, pages }) {
    references.push(reference);
    return pages ? { scan: "x".repeat(pages) } : due;
  },
  undo: ({ reference }) => references.push(reference),
};
useHarness({ tools: { ...bank.tools, book }, files: { "policy.yaml": POLICY } }, (started) => {
  [harness, client] = [started, clientOf(started.api)];
});
beforeEach(() => {
  bank.afterMove = async () => {};
});

async function paid(args: object, tool = "pay") {
  return (await harness.api.effects((await callTool(harness, tool, args, { customer: "c-1" })).id))[0];
}
const undo = async (id: string, request = {}) => harness.api.settled((await client.effects.undo(id, request)).id);

test("a call that policy allows runs with the computed default that the ledger has, and so does its undo", async () => {
  const { id, effectiveArgs } = await paid({}, "book");
  await harness.api.decide((await undo(id)).waitingOn[0].id, "approve");
  await expect.poll(() => references).toHaveLength(2);
  expect(references).toEqual([effectiveArgs.reference, effectiveArgs.reference]);
  const timed = await paid({ due: "soon" }, "book");
  expect(timed).toMatchObject({ status: "done", result: timed.effectiveArgs.due });
});

test("an effect whose result was cut is not undone on what is left of it", async () => {
  const { id, taskId, isUndoable } = await paid({ pages: 1_200_000 }, "book");
  expect(isUndoable).toBe(false);
  await expect(client.effects.undo(id)).rejects.toMatchObject({
    code: "not_undoable",
    message: expect.stringContaining("was cut"),
  });
  const runs = references.length;
  const whole = await harness.api.send("POST", `/v1/tasks/${taskId}/undo?wait=10`, {});
  expect([whole.body.error.code, references.length]).toEqual(["not_undone", runs]);
});

test("an undo runs once on the effect's own arguments, facts and result, and both entries name each other", async () => {
  bank.facts.ana = { balance: 100 };
  const effect = await paid({ to: "ana" });
  expect(effect).toMatchObject({ isUndoable: true, undoneBy: null });
  bank.facts.ana = { balance: 105 };
  const asked = await Promise.all([1, 2, 3].map(() => client.effects.undo(effect.id, { note: "Wrong person." })));
  const task = await harness.api.finished(asked[0].id);
  expect(task).toMatchObject({ status: "succeeded", undoes: { effectId: effect.id, note: "Wrong person." } });
  expect(new Set([...asked, await client.effects.undo(effect.id)].map(({ id }) => id)).size).toBe(1);

  const [payment, ...undos] = bank.moves.filter(({ args }) => args.to === "ana");
  expect(undos).toMatchObject([{ args: { amount: 5 }, context: { result: { pay: 5 }, facts: { balance: 100 } } }]);
  expect(undos[0].context.idempotencyKey).not.toBe(payment.context.idempotencyKey);
  const [entry] = await harness.api.effects(task.id);
  expect(entry).toMatchObject({ tool: "pay.undo", status: "done", undoes: effect.id, metadata: { customer: "c-1" } });
  expect([effect.idempotencyKey, entry.idempotencyKey]).toEqual(
    [payment, undos[0]].map(({ context }) => context.idempotencyKey),
  );
  expect(await client.effects.get(effect.id)).toMatchObject({ status: "done", undoneBy: entry.id, isUndoable: false });
  const receipt = await harness.api.get(`/v1/tasks/${task.id}/audit`);
  expect([receipt.undoes.effectId, verifyReceipt(receipt).valid]).toEqual([effect.id, true]);

  const told = { duplicate: true, undone: true, message: expect.stringContaining("taken back") };
  expect((await callTool(harness, "pay", { to: "ana" })).output).toMatchObject(told);
  for (const other of [{ releaseKey: true }, { note: "Wrong amount." }])
    await expect(client.effects.undo(effect.id, other)).rejects.toMatchObject({ code: "idempotency_conflict" });
  await client.erasures.create({ taskId: task.id });
  await expect(client.effects.undo(effect.id)).rejects.toMatchObject({ code: "not_undoable" });
  expect(bank.kindsFor("ana")).toEqual(["pay", "undo"]);
});

test("releaseKey lets the effect run again, while its limits stay used", async () => {
  for (const to of ["again", "capped"]) {
    const { id } = await paid({ to });
    await undo(id, { releaseKey: true });
    const { undoneBy, keyFreed } = await client.effects.get(id);
    expect(keyFreed).toEqual({ effectId: undoneBy, by: "admin", note: null });
  }
  expect((await callTool(harness, "pay", { to: "again" })).output).toEqual({ pay: 5 });
  expect((await callTool(harness, "pay", { to: "capped" })).error?.code).toBe("denied");
  expect([bank.kindsFor("again"), bank.kindsFor("capped")]).toEqual([
    ["pay", "undo", "pay"],
    ["pay", "undo"],
  ]);
});

test("with no rule an undo asks, needs what its effect needed, and cannot be edited", async () => {
  const people = await Promise.all(
    ["fe", "fi"].map((name) => keyFor(harness, name, ["approver"], { groups: ["finance"] })),
  );
  const payment = await callTool(harness, "pay", { to: "big", amount: 500 });
  for (const person of people) await person.decide(payment.waitingOn[0].id, "approve");
  await harness.api.finished(payment.id);
  const [effect] = await harness.api.effects(payment.id);

  const refused = await undo(effect.id);
  const approval = await harness.api.pendingApproval(refused.id);
  expect(approval).toMatchObject({ tool: "pay.undo", quorum: 2, approvers: ["finance"], undoes: { by: "admin" } });
  const edit = await people[0].decide(approval.id, "approve", { args: { to: "big", amount: 1 } });
  expect([edit.status, edit.body.code]).toEqual([409, "not_editable"]);
  await people[0].decide(approval.id, "reject");
  await harness.api.finished(refused.id);

  expect((await client.effects.get(effect.id)).pendingUndo).toBeUndefined();
  const second = await undo(effect.id);
  await people[0].decide(second.waitingOn[0].id, "approve");
  expect(bank.kindsFor("big")).toEqual(["pay"]);
  const pause = await client.pauses.create({ reason: "Audit", tool: "pay.undo" });
  await people[1].decide(second.waitingOn[0].id, "approve");
  expect((await client.effects.get(effect.id)).pendingUndo).toEqual({ taskId: second.id, by: "admin" });
  await harness.api.ok("DELETE", `/v1/pauses/${pause.id}`);
  expect([(await harness.api.finished(second.id)).status, bank.kindsFor("big")]).toEqual([
    "succeeded",
    ["pay", "undo"],
  ]);
  expect((await undo((await paid({ to: "mid", amount: 50 })).id)).waitingOn).toMatchObject([{ type: "approval" }]);
});

test("an undo that breaks off is in doubt and is not run again; one that declines can be asked for again", async () => {
  const [doubted, declined] = [await paid({ to: "doubted" }), await paid({ to: "declined" })];
  bank.afterMove = (to) => Promise.reject(to === "doubted" ? new Error("Reset.") : new ToolError("Too late."));
  const task = await undo(doubted.id, { releaseKey: true });
  await client.tasks.cancel(task.id);
  expect([task.waitingOn[0].type, (await client.effects.undo(doubted.id)).id]).toEqual(["effect", task.id]);
  expect(await client.effects.get(doubted.id)).toMatchObject({ undoneBy: null });
  expect((await undo(declined.id)).error?.code).toBe("tool_error");

  bank.afterMove = async () => {};
  await client.effects.resolve(task.waitingOn[0].id, { outcome: "happened" });
  expect(await client.effects.get(doubted.id)).toMatchObject({ undoneBy: task.waitingOn[0].id });
  await undo(doubted.id);
  await callTool(harness, "pay", { to: "doubted" });
  expect([bank.kindsFor("doubted"), (await undo(declined.id)).status]).toEqual([["pay", "undo", "pay"], "succeeded"]);
});

test("only a done effect of a tool with an undo can be undone", async () => {
  const undone = await undo((await paid({ to: "twice" })).id);
  const effects = [await paid({}, "mail"), ...(await harness.api.effects(undone.id))];
  for (const error of [new ToolError("No."), new Error("Reset.")]) {
    bank.afterMove = () => Promise.reject(error);
    effects.push(await paid({ to: error.message }));
  }
  const answers = await Promise.all(effects.map(({ id }) => harness.api.send("POST", `/v1/effects/${id}/undo`)));
  expect(answers.map(({ status, body }) => `${status} ${body.code} ${body.detail}`)).toEqual(
    ["has no undo", "takes another back", "did not happen", "not done yet"].map((cause) =>
      expect.stringMatching(new RegExp(`^409 not_undoable .*${cause}`)),
    ),
  );
  expect((await harness.api.send("POST", "/v1/tools/pay.undo/calls", { args: { to: "ana" } })).status).toBe(404);
});

test("a pause of everything holds an undo, and one of its tool does not", async () => {
  const effect = await paid({ to: "held" });
  const [all, own] = [
    await client.pauses.create({ reason: "All." }),
    await client.pauses.create({ reason: "Pay.", tool: "pay" }),
  ];
  const task = await undo(effect.id);
  expect(task.waitingOn).toEqual([{ type: "pause", id: all.id }]);
  await client.pauses.end(all.id);
  expect((await harness.api.finished(task.id)).status).toBe("succeeded");
  await client.pauses.end(own.id);
});

test("freeing a key is recorded, and a repeat of it spares the key's next holder", async () => {
  const effect = await paid({ to: "by hand" });
  const operator = await keyFor(harness, "olga", ["operator"]);
  expect((await operator.send("DELETE", `/v1/effects/${effect.id}/key`, { note: "x" })).status).toBe(403);
  expect((await harness.api.send("DELETE", `/v1/effects/${effect.id}/key`, {})).status).toBe(400);
  await client.effects.freeKey(effect.id, { note: "The bank sent it back." });
  const { keyFreed } = await client.effects.get(effect.id);
  expect(keyFreed).toMatchObject({ by: "admin", note: "The bank sent it back." });
  const entry = await client.effects.get(keyFreed.effectId);
  expect(entry).toMatchObject({ tool: "pay.freeKey", status: "done", undoes: null, isUndoable: false });
  await expect(client.effects.undo(effect.id)).rejects.toMatchObject({ code: "not_undoable" });
  expect(verifyReceipt(await harness.api.get(`/v1/tasks/${entry.taskId}/audit`)).valid).toBe(true);

  await paid({ to: "by hand" });
  await client.effects.freeKey(effect.id, { note: "The bank sent it back." });
  await expect(client.effects.freeKey(effect.id, { note: "Once more." })).rejects.toMatchObject({ status: 409 });
  await paid({ to: "by hand" });
  expect(bank.kindsFor("by hand")).toEqual(["pay", "pay"]);
  await expect(client.effects.freeKey((await paid({}, "mail")).id, { note: "x" })).rejects.toMatchObject({
    code: "key_not_held",
  });
});

test("freeing a key meets the policy and the pauses, as any call does", async () => {
  const [guarded, effect] = [await paid({ to: "guarded" }), await paid({ to: "slow" })];
  await expect(client.effects.freeKey(guarded.id, { note: "x" })).rejects.toThrow("Not this one.");
  const pause = await client.pauses.create({ reason: "All." });
  const task = await client.effects.freeKey(effect.id, { note: "x" });
  expect([task?.waitingOn, (await client.effects.get(effect.id)).keyFreed]).toEqual([
    [{ type: "pause", id: pause.id }],
    null,
  ]);
  await client.pauses.end(pause.id);
  await harness.api.finished(task.id);
  expect((await client.effects.get(effect.id)).keyFreed).toMatchObject({ by: "admin" });
});

test("an undo that waits for approval does not run once the key has been freed by hand", async () => {
  const effect = await paid({ to: "overtaken", amount: 50 });
  const task = await undo(effect.id);
  await client.effects.freeKey(effect.id, { note: "The bank sent it back." });
  await harness.api.decide(task.waitingOn[0].id, "approve");
  expect((await harness.api.finished(task.id)).error?.message).toContain("reversed outside Rienda");
  expect(bank.kindsFor("overtaken")).toEqual(["pay"]);
});
