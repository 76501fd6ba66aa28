import { verifyReceipt } from "@rienda/protocol/receipt";
import { type ApiClient, call, calls, type Harness, until } from "@rienda/testing";
import { beforeAll, expect, test } from "vitest";
import { keyFor, useHarness } from "../e2e/workbench.ts";
import { Bank, CLERK, clientOf } from "./bank.ts";

const POLICY = `rules:
  - { tool: pay, when: args.to.startsWith("secret"), decision: ask, approvers: [legal] }
  - { tool: pay, decision: ask, approvers: [finance] }`;
const bank = new Bank();
let harness: Harness;
useHarness({ tools: bank.tools, files: { ...CLERK, "policy.yaml": POLICY } }, (started) => {
  harness = started;
});
let [finance, legal]: ApiClient[] = [];
beforeAll(async () => {
  finance = await keyFor(harness, "fe", ["approver"], { groups: ["finance"] });
  legal = await keyFor(harness, "lee", ["approver"], { groups: ["legal"] });
});

const pay = (to: string) => call("pay", { to });
const run = (...steps) => harness.api.run({ agent: "clerk", input: harness.model.script(...steps).input });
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
