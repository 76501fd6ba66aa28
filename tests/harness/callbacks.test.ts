import { linkToken } from "@rienda/core";
import { currentState } from "@rienda/engine/store/format";
import { verifyReceipt } from "@rienda/protocol/receipt";
import { ToolError } from "@rienda/sdk";
import { call, calls, type Harness, serve, until } from "@rienda/testing";
import { afterAll, beforeEach, expect, test } from "vitest";
import { z } from "zod";
import { callTool, keyFor, useHarness } from "../e2e/workbench.ts";
import { CLERK, clientOf } from "./bank.ts";

/** By the argument `id`, the URL of each try. */
const urls: Record<string, string[]> = {};
let during: (id: string, url: string) => unknown;
let truth: string;
const undone: string[] = [];

function tool(effect: string, callback: string, more = {}) {
  async function execute({ id }, { callbackUrl }) {
    urls[id] = [...(urls[id] ?? []), callbackUrl];
    await during(id, callbackUrl);
    return { queued: id, callbackUrl };
  }
  return { description: "Starts it.", effect, callback, inputSchema: z.object({ id: z.string() }), execute, ...more };
}

const tools = {
  wire: tool("irreversible", "2h", { key: ({ id }) => id, undo: ({ id }) => undone.push(id) }),
  hasty: tool("irreversible", "100ms"),
  upsert: tool("idempotent", "2h"),
  polled: tool("irreversible", "2h", { reconcile: () => ({ outcome: truth, result: "found" }) }),
  search: tool("read", "2h", { outputSchema: z.object({ hits: z.number() }) }),
  glance: tool("read", "100ms"),
};
let harness: Harness;
let client: ReturnType<typeof clientOf>;
const sent: unknown[] = [];
const receiver = await serve(({ body }) => ({ status: 200, body: sent.push(JSON.parse(body)) }));
afterAll(() => receiver[Symbol.asyncDispose]());
const files = {
  ...CLERK,
  "policy.yaml": 'rules: [{ tool: "*", decision: allow }]',
  "rienda.yaml": `webhooks: [{ url: "${receiver.url}", secret: whsec_${"A".repeat(32)}, events: effect.* }]`,
};
useHarness({ tools, files, env: { RIENDA_PUBLIC_URL: "https://rienda.example/" } }, (started) => {
  [harness, client] = [started, clientOf(started.api)];
});
beforeEach(() => {
  during = () => {};
});

async function post(url: string, body: object) {
  const path = url.replace("https://rienda.example/v1/", "/v1/");
  const response = await fetch(harness.api.url + path, { method: "POST", body: JSON.stringify(body) });
  return [response.status, (await response.json()).code].filter(Boolean).join(" ");
}
const effectOf = async ({ id }) => (await harness.api.effects(id))[0];

test.each(["wire", "search", "upsert"])("nothing in the store makes the URL of a callback of %s", async (tool) => {
  const task = await callTool(harness, tool, { id: `forged ${tool}` });
  const [{ id }] = task.waitingOn;
  const derived = `/v1/callbacks/${linkToken(await harness.adapter.documents.get("secret", "links"), id)}`;
  const claimed = (await harness.adapter.tasks.journal(task.id, 0)).events.find(
    ({ type }) => type === "effect.claimed",
  );
  for (const url of [derived, `${derived}.`, `${derived}.${claimed?.data.token}`])
    expect(await post(url, { error: "Nothing was paid." })).toBe("404 not_found");
  expect(await post(urls[`forged ${tool}`][0], { result: { hits: 1 } })).toBe("200");
});

test("a call waits for free across a restart, and the model reads the callback's result, never the progress", async () => {
  const script = harness.model.script(calls(call("wire", { id: "a" })));
  const task = await harness.api.run({ agent: "clerk", input: script.input });
  expect(task).toMatchObject({
    status: "waiting",
    waitingOn: [{ type: "callback", id: expect.stringMatching(/^cb_/) }],
  });
  expect(await effectOf(task)).toMatchObject({ status: "running", callback: { progress: { queued: "a" } } });
  await harness.restartEverything();
  expect((await client.tasks.get(task.id)).usage.seconds).toBe(task.usage.seconds);

  const [url] = urls.a;
  expect(JSON.stringify(await harness.api.get(`/v1/tasks/${task.id}/audit`)) + harness.logs).not.toContain(
    url.split(".").at(-1),
  );
  expect([
    await post(`${url}x`, { result: 1 }),
    await post(url, {}),
    await post(url, { result: 1, error: "no" }),
    await post(url, { error: null }),
  ]).toEqual(["404 not_found", "400 invalid_request", "400 invalid_request", "400 invalid_request"]);
  expect(await Promise.all([1, 2].map(() => post(url, { result: { paid: true } })))).toEqual(["200", "200"]);
  expect((await harness.api.finished(task.id)).status).toBe("succeeded");
  expect([await post(url, { result: { paid: true }, error: null }), await post(url, { result: "other" })]).toEqual([
    "200",
    "409 callback_settled",
  ]);
  expect([script.results, urls.a.length]).toEqual([[{ paid: true }], 1]);
  expect(await effectOf(task)).toMatchObject({ status: "done", result: { paid: true }, callback: null });
});

test.each(["wire", "search"])("the callback of %s may come before execute returns", async (name) => {
  during = (_id, url) => post(url, { result: { hits: 1 } });
  expect(await callTool(harness, name, { id: `early-${name}` })).toMatchObject({
    status: "succeeded",
    output: { hits: 1 },
  });
});

test("an error frees the key for the call that waited on it, which gets a URL of its own", async () => {
  const first = await callTool(harness, "wire", { id: "b" });
  const second = await callTool(harness, "wire", { id: "b" });
  expect(second.waitingOn).toEqual([{ type: "effect", id: (await effectOf(first)).id }]);
  await post(urls.b[0], { result: null, error: "The account is closed." });
  expect((await harness.api.finished(first.id)).error).toEqual({
    code: "tool_error",
    message: "The account is closed.",
  });
  await until("the second try", () => urls.b.length === 2);
  await post(urls.b[1], { result: "paid", error: null });
  expect((await harness.api.finished(second.id)).output).toBe("paid");
});

const busyAtFirst = (id: string) =>
  urls[id].length === 1 && Promise.reject(new ToolError("Busy.", { retryable: true }));

test("an idempotent tool hands out the same URL on each try", async () => {
  during = busyAtFirst;
  await callTool(harness, "upsert", { id: "c" });
  expect(urls.c).toEqual([urls.c[0], urls.c[0]]);
});

test.each([
  { id: "kept", env: {}, tries: 2, status: "running" },
  { id: "replaced", env: { RIENDA_SIGNING_KEY: btoa("k".repeat(32)) }, tries: 1, status: "in_doubt" },
])("another worker tries again only if it can make the same URL: signing key $id", async ({ id, env, ...ends }) => {
  let pause: { id: string } | undefined;
  during = async () => {
    if (pause) return;
    pause = await harness.api.post("/v1/pauses", { tool: "upsert", reason: "A deploy." });
    throw new Error("The connection broke.");
  };
  const task = await callTool(harness, "upsert", { id });
  Object.assign(harness.env, env);
  await harness.restartEverything();
  await harness.api.ok("DELETE", `/v1/pauses/${pause?.id}`);
  await until("its end", async () => (await effectOf(task)).status === "in_doubt" || urls[id].length === 2);
  expect([await effectOf(task), new Set(urls[id]).size]).toMatchObject([ends, 1]);
  expect(await post(urls[id][0], { result: "synced" })).toBe("200");
  expect((await harness.api.finished(task.id)).output).toBe("synced");
});

test("a new worker makes an idempotent call's URL only once an API has given it the key", async () => {
  await harness.service("tool-worker").stop();
  const task = await harness.api.post("/v1/tools/upsert/calls", { args: { id: "early" } });
  await harness.service("api").stop();
  await harness.service("tool-worker").restart();
  await until("the worker to ask", () => harness.logs.includes("waits for the API"));
  expect(urls.early).toBeUndefined();
  await harness.service("api").restart();
  await until("the run", () => urls.early);
  expect(await post(urls.early[0], { result: "synced" })).toBe("200");
  expect((await harness.api.finished(task.id)).output).toBe("synced");
});

test("a read that is tried again has a new URL, and takes its share of a limit once", async () => {
  const limits = "limits: [{ tool: search, max: 1, window: 1h, per: args.id, decision: deny }]";
  harness.project.write({ "policy.yaml": `${files["policy.yaml"]}\n${limits}` });
  await harness.service("tool-worker").reload();
  during = busyAtFirst;
  const task = await callTool(harness, "search", { id: "reread" });
  expect(await post(urls.reread[0], { result: { hits: 1 } })).toBe("409 callback_settled");
  expect(await post(urls.reread[1], { result: { hits: 2 } })).toBe("200");
  expect((await harness.api.finished(task.id)).output).toEqual({ hits: 2 });
});

test("at the deadline a read times out and an effect is in doubt, which a later callback ends", async () => {
  expect((await harness.api.finished((await callTool(harness, "glance", { id: "d" })).id)).error?.code).toBe("timeout");
  expect(await post(urls.d[0], { result: 1 })).toBe("409 callback_settled");
  const task = await callTool(harness, "hasty", { id: "e" });
  await until("the doubt", async () => (await effectOf(task)).status === "in_doubt");
  expect(await post(urls.e[0], { result: "late" })).toBe("200");
  expect(await effectOf(task)).toMatchObject({ status: "done", result: "late", resolution: { by: "late result" } });
});

test("a resolution ends the wait and runs nothing again, and a callback that contradicts it is kept", async () => {
  const task = await callTool(harness, "wire", { id: "f" });
  await client.effects.resolve((await effectOf(task)).id, { outcome: "did_not_happen" });
  expect([(await harness.api.finished(task.id)).status, urls.f.length]).toEqual(["failed", 1]);
  expect(await post(urls.f[0], { result: "paid" })).toBe("200");
  expect((await effectOf(task)).conflicts).toMatchObject([{ outcome: "happened", result: "paid" }]);
  expect((await callTool(harness, "wire", { id: "f" })).output).toEqual({ duplicate: true, result: "paid" });

  const { id, conflict } = await effectOf(task);
  await expect(client.effects.freeKey(id, { note: "x" })).rejects.toThrow("has a conflict");
  const settled = await client.effects.resolve(id, { outcome: "happened", doubtId: conflict?.doubtId });
  expect(settled).toMatchObject({ status: "done", result: "paid", conflict: null, isUndoable: true });
});

const conflictsInInbox = async () =>
  (await harness.api.get("/v1/inbox")).data.flatMap(({ id, isConflict }) => (isConflict ? id : []));

test.each([
  ["its callback", (url: string) => post(url, { result: "paid" })],
  ["an operator", (_url: string, id: string) => client.effects.resolve(id, { outcome: "happened", result: "paid" })],
])(
  "a payment that %s settled and the bank returns is a conflict, until an operator settles it",
  async (name, settle) => {
    const task = await callTool(harness, "wire", { id: name });
    const [{ id }, [url]] = [await effectOf(task), urls[name]];
    await settle(url, id);
    expect(await conflictsInInbox()).toEqual([]);
    const pause = await client.pauses.create({ reason: "Wait.", tool: "wire.undo" });
    const undo = await harness.api.settled((await client.effects.undo(id)).id);

    expect(await Promise.all([1, 2].map(() => post(url, { error: "Returned." })))).toEqual(["200", "200"]);
    const effect = await effectOf(task);
    expect(effect).toMatchObject({ status: "done", isUndoable: false, conflicts: [{ outcome: "did_not_happen" }] });
    expect([await conflictsInInbox(), (await client.effects.list({ conflict: "open" })).data]).toEqual([
      [id],
      [effect],
    ]);
    const { tasks } = harness.adapter;
    const inFormat2 = { ...(await tasks.read(task.id)).state, format: 2, effects: [] };
    expect(await currentState(tasks, inFormat2)).toMatchObject({ effects: [{ id }] });
    const data = expect.objectContaining({ id, conflict: effect.conflict });
    await expect.poll(() => sent).toContainEqual(expect.objectContaining({ type: "effect.conflict", data }));
    expect((await callTool(harness, "wire", { id: name })).output.message).toContain("did not go through");
    await client.pauses.end(pause.id);
    expect((await harness.api.finished(undo.id)).error?.message).toContain("conflict");
    await expect(client.effects.undo(id)).rejects.toMatchObject({ code: "not_undoable" });
    expect(await client.erasures.create({ taskId: task.id })).toMatchObject({ erased: [] });

    await expect(client.effects.resolve(id, { outcome: "happened" })).rejects.toMatchObject({ code: "effect_settled" });
    const finding = { outcome: "did_not_happen", doubtId: effect.conflict?.doubtId } as const;
    expect(await client.effects.resolve(id, finding)).toMatchObject({ status: "failed", conflict: null });
    expect([await post(url, { error: "Returned." }), await conflictsInInbox(), undone]).toEqual(["200", [], []]);
    expect(verifyReceipt(await harness.api.get(`/v1/tasks/${task.id}/audit`)).valid).toBe(true);
    await callTool(harness, "wire", { id: name });
    expect(urls[name]).toHaveLength(2);
  },
);

test("a conflict that is settled in the ledger's favour does not take back a key that was freed", async () => {
  const task = await callTool(harness, "wire", { id: "freed" });
  await post(urls.freed[0], { result: "paid" });
  await client.effects.freeKey((await effectOf(task)).id, { note: "Reversed." });
  await post(urls.freed[0], { error: "Returned." });
  const { id, conflict, settledAt } = await effectOf(task);
  const settled = await client.effects.resolve(id, { outcome: "happened", doubtId: conflict?.doubtId });
  expect(settled).toMatchObject({ status: "done", result: "paid", settledAt });
  await callTool(harness, "wire", { id: "freed" });
  expect(urls.freed).toHaveLength(2);
});

test("once a wait has been resolved and run again, a resolution must name the new try", async () => {
  const task = await callTool(harness, "wire", { id: "again" });
  const { id, callback } = await effectOf(task);
  const finding = { outcome: "did_not_happen", retry: true } as const;
  await client.effects.resolve(id, finding);
  await expect.poll(() => effectOf(task)).toMatchObject({ tries: 2, callback: { progress: { queued: "again" } } });

  const colleague = clientOf(await keyFor(harness, "olga", ["operator"]));
  await expect(colleague.effects.resolve(id, finding)).rejects.toMatchObject({ code: "invalid_request" });
  await expect(colleague.effects.resolve(id, { ...finding, doubtId: callback?.doubtId })).rejects.toMatchObject({
    code: "effect_settled",
  });
  await colleague.effects.resolve(id, { outcome: "did_not_happen", doubtId: (await effectOf(task)).callback?.doubtId });
  expect([(await harness.api.finished(task.id)).status, urls.again.length]).toEqual(["failed", 2]);
});

test("of reconcile's answers only `happened` counts, and the callback that confirms it is welcome", async () => {
  truth = "did_not_happen";
  const task = await callTool(harness, "polled", { id: "g" });
  await until("a poll", async () => (await harness.api.events(task.id)).some(({ type }) => type === "callback.polled"));
  truth = "happened";
  expect([(await harness.api.finished(task.id)).output, urls.g.length]).toEqual(["found", 1]);
  expect([await post(urls.g[0], { result: "paid" }), (await effectOf(task)).conflict]).toEqual(["200", null]);
});

test("the ledger learns the outcome after a cancel, and a read's result is held to its outputSchema", async () => {
  const task = await callTool(harness, "wire", { id: "h" });
  await client.tasks.cancel(task.id);
  await post(urls.h[0], { result: "paid" });
  expect(await effectOf(task)).toMatchObject({ status: "done", result: "paid" });

  const read = await callTool(harness, "search", { id: "i" });
  await post(urls.i[0], { result: { hits: "many" } });
  expect((await harness.api.finished(read.id)).error?.message).toContain("does not fit the tool's outputSchema");
});
