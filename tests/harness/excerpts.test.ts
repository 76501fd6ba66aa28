import { verifyReceipt } from "@rienda/protocol/receipt";
import { type ApiClient, call, calls, type Harness, until } from "@rienda/testing";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { keyFor, useHarness } from "../e2e/workbench.ts";
import { Bank, clientOf } from "./bank.ts";

const POLICY = `rules:
  - { tool: pay, when: args.to.startsWith("secret"), decision: ask, approvers: [legal] }
  - { tool: pay, decision: ask, approvers: [finance] }
  - { tool: snap, when: args.of == "secret", decision: ask, approvers: [legal] }`;
const bank = new Bank();
const snap = {
  description: "Takes a picture.",
  effect: "read",
  inputSchema: z.object({ of: z.string() }),
  execute: ({ of }) => ({ type: "image", mimeType: "image/png", data: btoa(of) }),
};
const files = { "agents/clerk.md": '---\ntools: ["*"]\nplan: true\nmemory: true\n---\nWork.', "policy.yaml": POLICY };
let harness: Harness;
useHarness({ tools: { ...bank.tools, snap }, files }, (started) => {
  harness = started;
});
let [finance, legal]: ApiClient[] = [];
beforeAll(async () => {
  finance = await keyFor(harness, "fe", ["approver"], { groups: ["finance"] });
  legal = await keyFor(harness, "lee", ["approver"], { groups: ["legal"] });
});

const pay = (to: string) => call("pay", { to });
const run = (...steps) =>
  harness.api.run({ agent: "clerk", memoryScope: "all", input: harness.model.script(...steps).input });
async function approve(by: ApiClient, taskId: string, note = "") {
  await by.decide((await by.pendingApproval(taskId)).id, "approve", { note });
}
async function allThatIsRead(by: ApiClient, taskId: string) {
  const answers = ["", "/events", "/report", "/audit"].map((part) => by.send("GET", `/v1/tasks/${taskId}${part}`));
  return JSON.stringify((await Promise.all(answers)).map(({ body }) => body));
}

test("an approver reads nothing of a call that is for other approvers, while it waits or once it has run", async () => {
  bank.facts["secret-1"] = { lawsuit: "secret facts" };
  bank.facts.ana = { balance: "ana's facts" };
  const step = { text: "I will pay secret-1.", ...calls(pay("ana"), pay("secret-1"), call("look")) };
  const { id } = await run(step, { text: "I paid secret-1." });
  const whileWaiting = await allThatIsRead(finance, id);
  await approve(legal, id, "secret note");
  await approve(finance, id);
  await harness.api.finished(id);

  for (const read of [whileWaiting, await allThatIsRead(finance, id)]) {
    expect(read).not.toContain("secret");
    for (const text of ["ana's facts", "seen", "calls_withheld"]) expect(read).toContain(text);
  }
  expect(await allThatIsRead(legal, id)).toContain("secret facts");
  expect(await finance.send("GET", `/v1/tasks/${id}/audit`)).toMatchObject({ status: 403 });
  expect((await harness.api.get(`/v1/tasks/${id}`)).output).toBe("I paid secret-1.");
});

test("a delegate with groups reads only what those groups may decide, and one with none reads it all", async () => {
  const ofFinance = await keyFor(harness, "finance bridge", ["delegate"], { groups: ["finance"] });
  const { id } = await run(calls(pay("bea"), pay("secret-bridged")));
  expect(await ofFinance.list(`/v1/approvals?taskId=${id}`)).toMatchObject([{ args: { to: "bea" } }]);
  expect((await allThatIsRead(ofFinance, id)) + JSON.stringify(await ofFinance.list("/v1/inbox"))).not.toContain(
    "secret",
  );
  expect(await allThatIsRead(await keyFor(harness, "bridge", ["delegate"]), id)).toContain("secret-bridged");
  await harness.api.post(`/v1/tasks/${id}/cancel`);
});

test("a stream passes on a later step once its calls are judged, and then only the approver's own", async () => {
  bank.facts["secret-2"] = { lawsuit: "secret facts" };
  const { id } = await run(calls(pay("bo")), { text: "Now secret-2.", ...calls(pay("secret-2"), pay("cy")) });
  const streamed = [];
  const following = (async () => {
    for await (const event of clientOf(finance).tasks.events(id, { text: true })) streamed.push(event);
  })();
  await until("the stream to begin", () => streamed.length > 0);
  await approve(finance, id);
  await approve(legal, id);
  await approve(finance, id);
  await following;

  expect(JSON.stringify(streamed)).not.toContain("secret");
  expect(streamed.filter(({ type }) => type === "call.requested").map(({ data }) => data.args.to)).toEqual([
    "bo",
    "cy",
  ]);
  expect(streamed.map(({ seq }) => seq)).toEqual((await finance.events(id)).map(({ seq }) => seq));
});

test("an approver of all of a task's requests reads it whole", async () => {
  const { id } = await run(calls(pay("di"), call("look")), { text: "Paid." });
  await approve(finance, id);
  expect(await finance.finished(id)).toMatchObject({ output: "Paid.", warnings: [] });
  expect(await finance.events(id)).toEqual(await harness.api.events(id));
  expect(verifyReceipt(await finance.get(`/v1/tasks/${id}/audit`)).valid).toBe(true);
});

test("an approver reads neither the plan nor a note, which may repeat a call that is for others", async () => {
  const plan = call("rienda_plan", { steps: [{ title: "Pay secret-3", status: "in_progress" }] });
  const { id } = await run(
    calls(plan, call("rienda_remember", { text: "I pay secret-3." }), pay("secret-3"), pay("ed")),
  );
  expect(await allThatIsRead(finance, id)).not.toContain("secret");
  expect((await harness.api.get(`/v1/tasks/${id}`)).plan).toHaveLength(1);
});

test("an approver gets no image that a call for others returned", async () => {
  const { id } = await run(
    calls(call("snap", { of: "open" })),
    calls(call("snap", { of: "secret" })),
    calls(pay("flo")),
  );
  await approve(legal, id);
  const approval = await finance.pendingApproval(id);
  const [open, secret] = (await harness.api.get(`/v1/tasks/${id}`)).attachments;
  const views = [
    await finance.get(`/v1/tasks/${id}`),
    await finance.get(`/v1/approvals/${approval.id}`),
    ...(await finance.list(`/v1/approvals?taskId=${id}`)),
  ];
  expect(views.map(({ attachments }) => attachments)).toEqual([[open], [open], [open]]);
  const statusOf = async (by: ApiClient, file) => (await by.send("GET", `/v1/files/${file.id}`)).status;
  expect([await statusOf(finance, open), await statusOf(finance, secret)]).toEqual([200, 404]);
  expect(await statusOf(legal, secret)).toBe(200);
});

test("a review of every call of a step reads each approval a few times, not once for each of the others", async () => {
  const width = 20;
  const { id } = await run(calls(...Array.from({ length: width }, (_, at) => pay(`wide-${at}`))));
  const pending = await finance.list(`/v1/approvals?taskId=${id}`);
  expect(pending).toHaveLength(width);
  const reads = (["get", "scan", "ofTask"] as const).map((name) => vi.spyOn(harness.adapter.records, name));
  onTestFinished(() => void vi.restoreAllMocks());
  for (const approval of pending) {
    await finance.decide(approval.id, "approve");
    await finance.get(`/v1/tasks/${id}`);
    await legal.send("GET", `/v1/tasks/${id}`);
    const ofCall = await finance.list(`/v1/approvals?toolCallId=${approval.toolCallId}`);
    expect(ofCall).toMatchObject([{ id: approval.id, status: "approved" }]);
  }
  const read = reads.flatMap(({ mock }) =>
    mock.settledResults.flatMap(({ value }) => value?.approvals ?? value?.records ?? value),
  );
  expect(read.filter((record) => record?.decisions).length / width).toBeLessThan(10);
});
