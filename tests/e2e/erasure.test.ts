import { isDeepStrictEqual } from "node:util";
import { chainHash, type EventView } from "@rienda/protocol";
import { verifyReceipt } from "@rienda/protocol/receipt";
import { call, calls, type Rig, serve, until } from "@rienda/testing";
import { afterAll, expect, test } from "vitest";
import { audit, bundleOf, verifyLines } from "../harness/auditor.ts";
import { clientOf } from "../harness/bank.ts";
import { callTool, PROBE, tool, useRig } from "./workbench.ts";

// The receiver is always failing, so that its deliveries stay stored with their payloads.
const receiver = await serve(() => ({ status: 500 }));
afterAll(() => receiver[Symbol.asyncDispose]());
const WEBHOOKS = `webhooks: [{ url: "${receiver.url}", secret: "\${HOOK_SECRET}" }]\n`;
const QUOTAS = `quotas:
  - { name: each, per: '"to:" + metadata.name', running: 9 }
  - { name: shop, per: metadata.shop, running: 9 }\n`;

let rig: Rig;
useRig(
  {
    inProcess: "services and tools",
    env: { HOOK_SECRET: `whsec_${Buffer.alloc(24, 7).toString("base64")}` },
    files: {
      ...PROBE,
      "rienda.yaml": WEBHOOKS + QUOTAS,
      "policy.yaml": `rules:
  - { tool: [pay, pay.undo], when: args.usd > 100, decision: ask }
  - { tool: [pay, pay.undo, bill], decision: allow }`,
      "agents/lead.md": "---\ntools: [pay]\nagents: [helper]\n---\nLead.",
      "agents/helper.md": "---\ntools: [pay]\nmemory: shared\n---\nHelp.",
      "agents/biller.md": "---\ntools: [bill]\n---\nBill.",
      "agents/boss.md": "---\ntools: []\nagents: [biller]\n---\nBoss.",
      "tools/bill.ts": tool(`effect: "irreversible", key: ({ order }) => order, postprocess: false,
        inputSchema: z.object({ order: z.string(), name: z.string().optional() }),
        execute: ({ name }) => ({ billed: name })`),
      "tools/pay.ts": tool(`effect: "irreversible", key: ({ to }) => to,
        inputSchema: z.object({ to: z.string(), usd: z.number().default(1) }),
        execute: ({ to }) => ({ paid: to }), undo: ({ to }) => ({ back: to })`),
    },
  },
  (started) => {
    rig = started;
  },
);

const erase = (body: object) => rig.api.post("/v1/erasures", { ledger: "erase", ...body });
const isStored = async (id: string) => (await rig.api.send("GET", `/v1/tasks/${id}`)).status === 200;
const listed = async () => JSON.stringify(await rig.api.list("/v1/quotas"));
const approve = async (id: string) => {
  await rig.api.decide((await rig.api.pendingApproval(id)).id, "approve", { onBehalfOf: { id: "ana" } });
  return rig.api.finished(id);
};

const everythingStored = () => rig.everythingStored();

/** The child pays and takes a note. The parent then makes its own calls. */
async function family(name: string, ...own: ReturnType<typeof calls>[]) {
  const below = rig.model.script(calls(call("pay", { to: name }), call("rienda_remember", { text: name })));
  const { input } = rig.model.script(calls(call("rienda_run_agent", { agent: "helper", input: below.input })), ...own);
  const parent = await rig.api.run({ agent: "lead", input, metadata: { name, shop: "Corner-Shop" } });
  const [child] = await rig.api.list(`/v1/tasks?parentId=${parent.id}`);
  const [effect] = await rig.api.effects(child.id);
  return { parent: parent.id, child: child.id, effect: effect.id };
}

async function configure(more: string): Promise<void> {
  rig.project.write({ "rienda.yaml": WEBHOOKS + more });
  await rig.service("orchestrator").reload();
}

test("a tree goes as one, with its undo and its freed key, and leaves no byte of its text", async () => {
  await callTool(rig, "pay", { to: "someone else" }, { name: "Other", shop: "Corner-Shop" });
  const { parent, child, effect } = await family("Marta-Quintana", calls(call("pay", { to: "Marta-2" })));
  const undo = await rig.api.finished((await rig.api.post(`/v1/effects/${effect}/undo`, { note: "Marta asked." })).id);
  const [own] = await rig.api.effects(parent);
  await rig.api.send("DELETE", `/v1/effects/${own.id}/key`, { note: "Marta's bank reversed it." });
  await expect.poll(listed).toContain("to:Marta");
  expect(await everythingStored()).toContain("Marta");

  const { erased, open } = await erase({ taskId: child });
  expect([erased, open]).toEqual([expect.arrayContaining([parent, child, undo.id]), []]);
  expect(erased).toHaveLength(4);
  expect(await everythingStored()).not.toMatch(/marta/i);
  expect(await listed()).toContain("Corner-Shop");
});

test("the finished child of a parked parent stays, and the tree is listed as open until it can go", async () => {
  const { parent, child } = await family("Ines-Roca", calls(call("pay", { to: "Ines-2", usd: 500 })));
  for (const order of [{ taskId: child }, { taskId: parent }, { metadata: { name: "Ines-Roca" } }])
    expect(await erase(order)).toEqual({ erased: [], open: [parent, child] });
  await approve(parent);
  expect(await erase({ taskId: parent })).toEqual({ erased: [child, parent], open: [] });
  expect(await everythingStored()).not.toMatch(/ines-/i);
});

test("an undo that waits for approval keeps its original", async () => {
  const { id } = await approve((await callTool(rig, "pay", { to: "Olga-Paz", usd: 500 })).id);
  const undo = await rig.api.post(`/v1/effects/${(await rig.api.effects(id))[0].id}/undo`, {});
  expect(await erase({ taskId: id })).toEqual({ erased: [], open: [id, undo.id] });
  await rig.api.post(`/v1/tasks/${undo.id}/cancel`);
  expect(await erase({ taskId: id })).toEqual({ erased: [undo.id, id], open: [] });
  expect(await everythingStored()).not.toMatch(/olga-/i);
});

test("a parked task of the thread is not shown the erased text again", async () => {
  const run = (input: string) => rig.api.run({ agent: "lead", input, threadId: "chat" });
  const first = await run(`${rig.model.script({ text: "Noted." }).input} I am Rosa-Vidal.`);
  const script = rig.model.script(calls(call("pay", { to: "later", usd: 500 })));
  const parked = await run(script.input);
  await erase({ taskId: first.id });
  await approve(parked.id);
  expect(script.requests.map((request) => JSON.stringify(request).includes("Rosa-Vidal"))).toEqual([true, false]);
});

const help = (script: { input: string }, memoryScope: string) =>
  rig.api.run({ agent: "helper", input: script.input, memoryScope });
const remember = (text: string) => rig.model.script(calls(call("rienda_remember", { text })));
const recall = calls(call("rienda_recall", {}));
const receiptOf = (id: string) => rig.api.get(`/v1/tasks/${id}/audit`);

/** The erased events whose hash, in the journal or in the log, would confirm a right guess of what they said. */
async function guessable({ events: before, chain }: { events: EventView[]; chain: string[] }, taskId: string) {
  const { events: after } = await receiptOf(taskId);
  const stored = await everythingStored();
  const erased = before.filter((event, at) => !isDeepStrictEqual(event, after[at]));
  expect(erased).not.toEqual([]);
  return erased.filter(({ seq, type, at, data: { salt, ...guess } }) => {
    const salts = [undefined, after[seq - 1].data.salt];
    const hashes = salts.map((known) => chainHash(chain[seq - 2], { seq, type, at, data: { ...guess, salt: known } }));
    return [salt, ...hashes].some((text) => text && stored.toLowerCase().includes(text.toLowerCase()));
  });
}

test("a recalled note goes from the other task's journal, even if it was forgotten, and the proofs hold", async () => {
  const first = await help(remember("Eva-Soria is moving"), "desk");
  const second = await help(remember("Leo-Prat is staying"), "desk");
  await help(remember("The desk closes at six"), "desk");
  const reader = await help(rig.model.script(recall, calls(call("pay", { to: "the reader's" }))), "desk");
  const note = (await rig.api.list("/v1/memory")).find(({ taskId }) => taskId === first.id);
  await rig.api.send("DELETE", `/v1/memory/${note.id}`);
  const [client, before] = [clientOf(rig.api), await receiptOf(reader.id)];

  expect(await erase({ taskId: first.id, dryRun: true })).toEqual({ erased: [first.id], open: [] });
  expect(await receiptOf(reader.id)).toEqual(before);
  for (const { id } of [first, second]) {
    const held = await receiptOf(reader.id);
    expect(await erase({ taskId: id })).toEqual({ erased: [id], open: [] });
    expect(await guessable(held, reader.id)).toEqual([]);
  }
  expect(await everythingStored()).not.toMatch(/eva-soria|leo-prat/i);

  const after = await receiptOf(reader.id);
  expect(JSON.stringify(after.events)).toContain("The desk closes at six");
  expect(after.events.slice(before.events.length)).toMatchObject(Array(2).fill({ type: "copies.erased" }));
  expect(after.chain.slice(0, before.chain.length)).toEqual(before.chain);
  expect(verifyReceipt(after)).toMatchObject({ valid: true });
  expect(await audit(client)).toMatchObject({ valid: true, notices: [expect.stringContaining(reader.id)] });

  // An erasure excuses only the event as it left it.
  const forged = (text: string) => text.replaceAll("closes at six", "closes at ten");
  expect(verifyReceipt(JSON.parse(forged(JSON.stringify(after))))).toMatchObject({ valid: false });
  const { discrepancies } = verifyLines((await bundleOf(client)).map(forged), [
    (await client.ledger.key()).verifierKey,
  ]);
  expect(discrepancies).toEqual([{ id: reader.id, problem: "journal_altered" }]);
});

test("an open task that holds a copy is listed as open, until it has ended", async () => {
  const writer = await help(remember("Ada-Pons owes nothing"), "loans");
  const reader = await help(rig.model.script(recall, calls(call("pay", { to: "a lender", usd: 500 }))), "loans");
  expect(await erase({ taskId: writer.id })).toEqual({ erased: [], open: [writer.id, reader.id] });
  await approve(reader.id);
  expect(await erase({ taskId: writer.id })).toEqual({ erased: [writer.id], open: [] });
  expect(await everythingStored()).not.toMatch(/ada-pons/i);
});

test("a duplicate's result goes from its task, its parent and their deliveries", async () => {
  const first = await callTool(rig, "bill", { order: "o-1", name: "Iris-Bru" });
  const direct = await callTool(rig, "bill", { order: "o-1" });
  const { input } = rig.model.script(calls(call("bill", { order: "o-1" })));
  const above = rig.model.script(calls(call("rienda_run_agent", { agent: "biller", input })), { text: "Billed." });
  const boss = await rig.api.run({ agent: "boss", input: above.input });
  const delivered = async (id: string) => (await rig.api.list(`/v1/deliveries?taskId=${id}`)).length > 0;
  await until("the deliveries", async () => (await delivered(direct.id)) && delivered(boss.id));
  expect(JSON.stringify([direct.output, boss.evidence])).toMatch(/Iris-Bru.*Iris-Bru/);

  const holders = [direct.id, boss.id, (await rig.api.list(`/v1/tasks?parentId=${boss.id}`))[0].id];
  const receipts = await Promise.all(holders.map(receiptOf));
  expect(await erase({ taskId: first.id })).toEqual({ erased: [first.id], open: [] });
  expect(await everythingStored()).not.toMatch(/iris-bru/i);
  for (const [at, id] of holders.entries()) expect(await guessable(receipts[at], id)).toEqual([]);
  expect((await rig.api.get(`/v1/tasks/${direct.id}`)).output).toEqual({ duplicate: true, result: null });
  expect([await delivered(direct.id), verifyReceipt(await receiptOf(boss.id)).valid]).toEqual([true, true]);
});

test("a duplicate of a later effect under the same key keeps its result", async () => {
  const first = await callTool(rig, "bill", { order: "o-2", name: "Pau-Roig" });
  await rig.api.send("DELETE", `/v1/effects/${(await rig.api.effects(first.id))[0].id}/key`, { note: "Reversed." });
  await callTool(rig, "bill", { order: "o-2", name: "Someone" });
  const { id, output } = await callTool(rig, "bill", { order: "o-2" });
  await erase({ taskId: first.id });
  expect([output.result, (await rig.api.get(`/v1/tasks/${id}`)).output]).toEqual([{ billed: "Someone" }, output]);
});

test("a later task of the thread holds no name of the erased task's files", async () => {
  const bytes = Buffer.concat([Buffer.from("Pay ES-4471-0093 "), Buffer.from([0xe9])]);
  const file = await clientOf(rig.api).files.upload(new Blob([bytes]), "Noa-Serra.txt");
  const run = (script: { input: string }, more = {}) =>
    rig.api.run({ agent: "lead", input: script.input, threadId: "files", ...more });
  const first = await run(rig.model.script({ text: "Read." }), { attachments: [file.id] });
  const later = await run(rig.model.script(calls(call("pay", { to: "ES-4471-0093", usd: 500 }))));
  expect((await rig.api.pendingApproval(later.id)).origins.to).toEqual([expect.stringMatching(/^file:/)]);
  await approve(later.id);
  await erase({ taskId: first.id });
  expect(await everythingStored()).not.toMatch(/noa-serra/i);
});

test("retention waits for the whole tree, and an erasure still finds all that it left", async () => {
  const { parent, child, effect } = await family("Nuria-Gil", calls(call("pay", { to: "Nuria-2", usd: 500 })));
  const undo = await rig.api.finished((await rig.api.post(`/v1/effects/${effect}/undo`, {})).id);
  const later = await callTool(rig, "pay", { to: "the last to finish" });
  // The quotas go too, and their lists of values must still be reached.
  await configure("retention: 1ms");
  await until("a later task's deletion", async () => !(await isStored(later.id)));
  expect(await Promise.all([parent, child, undo.id].map(isStored))).toEqual([true, true, true]);

  await rig.api.decide((await rig.api.pendingApproval(parent)).id, "approve");
  await expect.poll(() => Promise.all([parent, child, undo.id].map(isStored))).toEqual([false, false, false]);
  expect((await erase({ taskId: parent })).erased.sort()).toEqual([parent, child, undo.id].sort());
  expect(await everythingStored()).not.toMatch(/nuria/i);
});

test("a task that left only deliveries is found by their metadata", async () => {
  await configure("");
  const input = rig.model.script({ text: "Hello." }).input;
  const { id } = await rig.api.run({ agent: "lead", input, metadata: { name: "Vera-Mas" } });
  await until("its delivery", async () => (await rig.api.list(`/v1/deliveries?taskId=${id}`)).length > 0);
  await configure("retention: 1ms");
  await until("its deletion", async () => !(await isStored(id)));
  expect((await erase({ metadata: { name: "Vera-Mas" } })).erased).toEqual([id]);
  expect(await everythingStored()).not.toMatch(/vera-/i);
});

test.each(["1ms", "1s"])("a result leaves its key when its effect leaves the ledger, after %s", async (kept) => {
  await configure("");
  await callTool(rig, "bill", { order: kept, name: "Gala-Font" });
  await configure(`retention: 1ms\nledgerRetention: ${kept}`);
  await until("its end", async () => (await rig.api.list(`/v1/effects?key=${kept}`)).length === 0);
  await configure("");
  expect((await callTool(rig, "bill", { order: kept })).output).toEqual({ duplicate: true, result: null });
});
