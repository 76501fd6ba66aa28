import { Folds } from "@rienda/engine/store/folds";
import { call, calls, type Harness } from "@rienda/testing";
import { expect, test, vi } from "vitest";
import { callTool, useHarness } from "../e2e/workbench.ts";
import { audit } from "./auditor.ts";
import { Bank, clientOf } from "./bank.ts";

const files = {
  "agents/keeper.md": "---\nmemory: shared\ntools: [pay]\n---\nRemember.",
  "policy.yaml": "rules: [{ tool: [pay, pay.undo], decision: allow }]",
};
let harness: Harness;
const callbackPaths: string[] = [];
const wire = {
  description: "Orders a transfer.",
  effect: "irreversible",
  approval: false,
  callback: "2h",
  inputSchema: {},
  execute: (_args, { callbackUrl }) => callbackPaths.push(new URL(callbackUrl).pathname),
};
useHarness({ files, tools: { ...new Bank().tools, wire } }, (started) => {
  harness = started;
});

const run = (tool: string, args = {}) =>
  harness.api.run({ agent: "keeper", input: harness.model.script(calls(call(tool, args))).input });
const erase = (taskId: string) => harness.api.post("/v1/erasures", { taskId, ledger: "erase" });
const stored = () => JSON.stringify(harness.adapter.replicate(), (_, one) => (one instanceof Map ? [...one] : one));

test.each(["effects", "tasks"])("an undo of %s that was read just before an erasure is refused", async (what) => {
  const { id } = await run("pay", { to: `Marta-${what}` });
  const [effect] = await harness.api.effects(id);
  // The only task that is read and missing is the undo's own, just before it is created.
  const { tasks } = harness.adapter;
  const read = tasks.read.bind(tasks);
  let erased: unknown;
  using spy = vi.spyOn(tasks, "read").mockImplementation(async (taskId) => {
    const found = await read(taskId);
    if (found.state) return found;
    spy.mockRestore();
    erased = await erase(id);
    return found;
  });
  const answer = await harness.api.send("POST", `/v1/${what}/${what === "tasks" ? id : effect.id}/undo`, {});
  expect(erased).toEqual({ erased: [id], open: [] });
  expect(answer).toMatchObject({ status: 409, body: { code: "not_undoable" } });
  expect(stored()).not.toContain("Marta");
});

test("a note that was read just before an erasure is not recalled", async () => {
  const { id } = await run("rienda_remember", { text: "Eva lives in Soria" });
  const { records } = harness.adapter;
  const scan = records.scan.bind(records);
  let erased: unknown;
  using spy = vi.spyOn(records, "scan").mockImplementation(async (collection, query) => {
    const found = await scan(collection, query);
    if (collection !== "notes") return found;
    spy.mockRestore();
    erased = await erase(id);
    return found;
  });
  expect((await run("rienda_recall")).status).toBe("succeeded");
  expect(erased).toEqual({ erased: [id], open: [] });
  expect(stored()).not.toContain("Soria");
});

test("a process that has folded a journal reads it again after an erasure of its copies", async () => {
  const writer = await run("rienda_remember", { text: "Leo lives in Teruel" });
  const { id } = await run("rienda_recall");
  const extend = (text: string, events: object[]) => text + JSON.stringify(events);
  const folds = new Folds(harness.adapter.tasks, { start: () => "", extend, maxBytes: 1e6 });
  const folded = async () => (await folds.through(id, { seq: 1000 })).value;
  expect(await folded()).toContain("Teruel");
  await erase(writer.id);
  expect(await folded()).not.toContain("Teruel");
});

/** A payment whose task has been deleted, and a way for the bank to return it. */
async function paidLongAgo(to: string) {
  const { id: taskId } = await callTool(harness, "wire", { to }, { customer: to });
  const path = callbackPaths.at(-1) ?? "";
  await harness.api.post(path, { result: "paid" });
  const [{ id }] = await harness.api.effects((await harness.api.finished(taskId)).id);
  await harness.api.post("/v1/erasures", { taskId });
  return { id, taskId, giveBack: async () => (await harness.api.send("POST", path, { error: "Returned." })).status };
}

test("a late callback that comes while its effect is being erased is told to come again, and changes nothing", async () => {
  const { id, taskId, giveBack } = await paidLongAgo("Noa-Vidal");
  const { tasks } = harness.adapter;
  const remove = tasks.delete.bind(tasks);
  let status: number | undefined;
  using _spy = vi.spyOn(tasks, "delete").mockImplementation(async (deletion) => {
    if (deletion.taskId === taskId) status ??= await giveBack();
    return remove(deletion);
  });
  expect(await erase(taskId)).toMatchObject({ open: [] });
  expect([status, await giveBack(), stored().includes("Noa-Vidal")]).toEqual([503, 404, false]);
  expect(await harness.api.get(`/v1/effects/${id}`)).toMatchObject({ erased: true, conflict: null });
  expect(await audit(clientOf(harness.api))).toMatchObject({ valid: true });
});

test("a late callback that comes just after an erasure has read its effect keeps its conflict", async () => {
  const { id, taskId, giveBack } = await paidLongAgo("Pau-Roca");
  const { documents } = harness.adapter;
  const write = documents.write.bind(documents);
  let status: number | undefined;
  using _spy = vi.spyOn(documents, "write").mockImplementation(async (changes) => {
    if (changes.some(({ kind }) => kind === "removal")) status ??= await giveBack();
    return write(changes);
  });
  expect(await erase(taskId)).toMatchObject({ erased: [], open: [expect.any(String)] });
  expect([status, await harness.api.list("/v1/inbox")]).toMatchObject([200, [{ id, isConflict: true }]]);
  expect(await audit(clientOf(harness.api))).toMatchObject({ valid: true });
});

test("a late callback that read its effect just before an erasure brings nothing of it back", async () => {
  const { taskId, giveBack } = await paidLongAgo("Ona-Serra");
  const { tasks } = harness.adapter;
  const commit = tasks.commit.bind(tasks);
  let erased: unknown;
  using spy = vi.spyOn(tasks, "commit").mockImplementation(async (...given) => {
    if (given[0].state.adopts) {
      spy.mockRestore();
      erased = await erase(taskId);
    }
    return commit(...given);
  });
  expect([await giveBack(), erased, stored().includes("Ona-Serra")]).toEqual([
    503,
    { erased: [taskId], open: [] },
    false,
  ]);
});
