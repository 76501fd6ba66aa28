import { callbackToken } from "@rienda/core";
import { verifyReceipt } from "@rienda/protocol/receipt";
import { Story } from "@rienda/protocol/story";
import { call, calls, type Rig, serve, until } from "@rienda/testing";
import { afterAll, expect, test } from "vitest";
import { audit } from "../harness/auditor.ts";
import { clientOf } from "../harness/bank.ts";
import { BARE_PROJECT, callTool, runsOf, tool, useRig } from "./workbench.ts";

// A bank can return a payment months later, when only the ledger still knows of it.

const sent: { id: string; type: string; data: { id: string } }[] = [];
const receiver = await serve(({ body, headers }) => ({
  status: 200,
  body: sent.push({ id: headers["webhook-id"], ...JSON.parse(body) }),
}));
afterAll(() => receiver[Symbol.asyncDispose]());
const CONFIG = `webhooks: [{ url: "${receiver.url}", secret: whsec_${"A".repeat(32)}, events: [effect.*, task.succeeded] }]`;
const files = {
  ...BARE_PROJECT,
  "agents/lead.md": "---\nagents: [worker]\n---\nLead.",
  "tools/wire.js": tool(`effect: "irreversible", callback: "2h", inputSchema: z.looseObject({}), key: ({ to }) => to,
    execute: (args, ctx) => void record("wire", { ...args, path: new URL(ctx.callbackUrl).pathname }, ctx), undo: () => "back"`),
  "policy.yaml": 'rules: [{ tool: "*", decision: allow }]',
  "rienda.yaml": CONFIG,
};
let rig: Rig;
useRig({ inProcess: "services and tools", files }, (started) => {
  rig = started;
});

const conflictsSent = (id: string) => sent.filter(({ type, data }) => type === "effect.conflict" && data.id === id);
const runsFor = (to: string) => runsOf(rig).filter(({ args }) => args.to === to);
const callBack = async (to: string, body: object) =>
  (await rig.api.send("POST", runsFor(to)[0].args.path, body)).status;

async function whileRetaining(settings: string, isDone: () => Promise<boolean>) {
  for (const more of [settings, ""]) {
    rig.project.write({ "rienda.yaml": `${CONFIG}\n${more}` });
    await rig.service("orchestrator").reload();
    if (more) await until("retention", isDone);
  }
}
const expireTasks = () => whileRetaining("retention: 1ms", async () => (await rig.api.list("/v1/tasks")).length === 0);

/** Has a sub-agent order a transfer, which the bank then reports on. */
async function wire(to: string, report: object) {
  const below = rig.model.script(calls(call("wire", { to })));
  const { input } = rig.model.script(calls(call("rienda_run_agent", { agent: "worker", input: below.input })));
  const { id: rootId } = await rig.api.run({ agent: "lead", input, metadata: { customer: to } });
  await callBack(to, report);
  await rig.api.finished(rootId);
  const [effect] = await rig.api.effects(runsFor(to)[0].taskId);
  return { rootId, effect };
}

test("a payment that is returned after its task was deleted is a conflict, and settling it corrects the ledger", async () => {
  const client = clientOf(rig.api);
  const { effect, rootId } = await wire("ana", { result: "paid" });
  await expireTasks();
  const checkpoint = (await audit(client)).checkpoint;
  expect([await callBack("ana", { result: "paid" }), await rig.api.list("/v1/tasks")]).toEqual([200, []]);

  expect(await Promise.all([1, 2, 3].map(() => callBack("ana", { error: "Returned." })))).toEqual([200, 200, 200]);
  const disputed = await client.effects.get(effect.id);
  const conflicts = [{ outcome: "did_not_happen" }];
  expect(disputed).toMatchObject({ ...effect, conflict: expect.anything(), conflicts, isUndoable: false });
  expect(await rig.api.list("/v1/inbox")).toMatchObject([{ id: effect.id, isConflict: true }]);
  await expect.poll(() => conflictsSent(effect.id)).toHaveLength(1);
  const tasks = await client.tasks.all();
  expect(tasks).toMatchObject([
    { owner: "rienda", lateCallbackOf: effect.id, warnings: [{ code: "effect_conflict" }] },
  ]);
  expect(verifyReceipt(await rig.api.get(`/v1/tasks/${tasks[0].id}/audit`)).valid).toBe(true);
  const story = new Story();
  const names = (await rig.api.events(tasks[0].id)).map((event) => story.contextOf(event).name);
  expect(names.at(-1)).toBe("wire (ana)");
  await expect(client.effects.undo(effect.id)).rejects.toMatchObject({ code: "not_undoable" });
  expect(await client.erasures.create({ taskId: rootId })).toEqual({ erased: [], open: [tasks[0].id] });

  // Retention takes the oldest first, so once a newer effect has gone, it has passed the one with the conflict.
  const { effect: other } = await wire("bo", { result: "paid" });
  await whileRetaining("retention: 1ms\nledgerRetention: 1ms", async () =>
    (await client.effects.all()).every(({ id }) => id !== other.id),
  );
  const finding = { outcome: "did_not_happen", doubtId: disputed.conflict?.doubtId } as const;
  expect(await client.effects.resolve(effect.id, finding)).toMatchObject({ status: "failed", conflict: null });
  expect([await rig.api.list("/v1/inbox"), await client.effects.all({ status: "done" })]).toEqual([[], []]);
  expect(await audit(client, { checkpoint })).toMatchObject({
    valid: true,
    changed: [{ change: "disputed", count: 1 }],
  });

  await expireTasks();
  for (const repeat of [{ result: "paid" }, { error: "Returned." }])
    expect([await callBack("ana", repeat), await rig.api.list("/v1/tasks")]).toEqual([200, []]);
  expect(sent.filter(({ data }) => data.id === tasks[0].id)).toEqual([]);

  expect(await callBack("ana", { result: "paid on a second presentation" })).toBe(200);
  await expect.poll(() => new Set(conflictsSent(effect.id).map(({ id }) => id)).size).toBe(2);
  await client.effects.resolve(effect.id, {
    ...finding,
    doubtId: (await client.effects.get(effect.id)).conflict?.doubtId,
  });
  expect(await audit(client, { checkpoint })).toMatchObject({ valid: true });
  const again = await callTool(rig, "wire", { to: "ana" });
  expect(runsFor("ana")).toHaveLength(2);
  await rig.api.post(runsFor("ana")[1].args.path, { result: "paid" });
  await rig.api.finished(again.id);
});

test("a payment that turns out to have been made after its task was erased takes its key again", async () => {
  const client = clientOf(rig.api);
  const { effect } = await wire("cy", { error: "No funds." });
  await client.erasures.create({ metadata: { customer: "cy" } });
  expect(await callBack("cy", { result: "paid after all" })).toBe(200);
  expect((await callTool(rig, "wire", { to: "cy" })).output).toEqual({ duplicate: true, result: "paid after all" });

  const { conflict } = await client.effects.get(effect.id);
  await client.effects.resolve(effect.id, { outcome: "happened", doubtId: conflict?.doubtId });
  expect(await client.effects.get(effect.id)).toMatchObject({ status: "done", isUndoable: true });

  await client.erasures.create({ metadata: { customer: "cy" }, ledger: "erase" });
  expect(JSON.stringify(await client.tasks.all())).not.toContain("after all");
  expect(await callBack("cy", { error: "Returned." })).toBe(404);
  await expect.poll(() => rig.logs).toMatch(new RegExp(`${effect.id}.*no longer in the ledger`));
  expect(await audit(client)).toMatchObject({ valid: true });
});

test("a callback id that was never given out opens no conflict, even with the store's secret", async () => {
  const { effect, rootId } = await wire("eve", { error: "Refused." });
  await rig.api.post("/v1/erasures", { taskId: rootId });
  const secret = rig.postgres
    ? (await rig.postgres.client.query("select text::json #>> '{}' as text from rienda.documents where id = 'links'"))
        .rows[0].text
    : await rig.redis.client.get("{rienda}:secret:links");
  const [id, , secretOfTry] = runsFor("eve")[0].args.path.split("/").at(-1).split(".");
  const statusOf = async (token: string, body: object) =>
    (await rig.api.send("POST", `/v1/callbacks/${token}`, body)).status;
  expect(await statusOf(callbackToken(secret, id, secretOfTry), { error: "Refused." })).toBe(200);
  expect(await statusOf(callbackToken(secret, id.replace(/\d+$/, "1")), { result: "forged" })).toBe(404);
  expect((await rig.api.get(`/v1/effects/${effect.id}`)).conflict).toBeNull();
});
