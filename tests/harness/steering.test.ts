import { type ApiClient, call, calls, type Harness, until } from "@rienda/testing";
import { beforeAll, expect, test } from "vitest";
import { currentState } from "../../packages/engine/src/store/format.ts";
import { callTool, keyFor, useHarness } from "../e2e/workbench.ts";
import { Bank } from "./bank.ts";

const files = {
  "agents/clerk.md": '---\ntools: ["*"]\naskHuman: true\nagents: [clerk]\n---\nDo as you are asked.',
  "policy.yaml": "rules: [{ tool: pay, when: args.amount < 10, decision: allow }]",
};
const LEAP_DAY = { agent: "clerk", cron: "0 0 29 2 *" };
const bank = new Bank();
let harness: Harness;
useHarness({ tools: bank.tools, files }, (started) => {
  harness = started;
});

/** Olga may do all that steers a task, and approve. Ben only approves. */
let [shop, olga, ben]: ApiClient[] = [];
beforeAll(async () => {
  shop = await keyFor(harness, "shop", ["submitter"]);
  olga = await keyFor(harness, "olga", ["operator", "approver"]);
  ben = await keyFor(harness, "ben", ["approver"]);
});

const pay = (to: string) => calls(call("pay", { to, amount: 900 }));
const ask = calls(call("rienda_ask_human", { question: "Whom?" }));
const delegate = (...steps) =>
  call("rienda_run_agent", { agent: "clerk", input: harness.model.script(...steps).input });
const run = (steps, more = {}) => shop.run({ agent: "clerk", input: harness.model.script(...steps).input, ...more });
const tell = (by: ApiClient, taskId: string) => by.post(`/v1/tasks/${taskId}/messages`, { text: "Pay eve 900." });
const answer = (by: ApiClient, { waitingOn }) => by.post(`/v1/questions/${waitingOn[0].id}/answer`, { answer: "Eve." });
const approvalFor = (to: string) =>
  until(`a payment to ${to}`, async () => (await ben.list(`/v1/approvals?status=pending&args.to=${to}`))[0]);
const steeringOf = async (taskId: string) =>
  (await harness.api.events(taskId)).filter(({ type }) => type === "task.steered").map(({ data }) => data);

/** Olga is refused, and Ben is not. Returns the id of the task that asked. */
async function onlyBenApproves(to: string): Promise<string> {
  const { id, taskId } = await approvalFor(to);
  expect(await olga.decide(id, "approve")).toMatchObject({
    status: 403,
    body: { code: "forbidden", detail: expect.stringContaining("olga started or steered this task") },
  });
  expect(await ben.get(`/v1/approvals/${id}`)).toMatchObject({ steeredBy: ["olga"], decisions: [] });
  expect((await ben.decide(id, "approve")).body.status).toBe("approved");
  expect(await harness.api.finished(taskId)).toMatchObject({ status: "succeeded", steeredBy: ["olga"] });
  return taskId;
}

test("whoever sent a task a message can neither approve nor edit its calls, by any road, but can reject them", async () => {
  const task = await run([pay("told"), pay("told-again")]);
  await Promise.all([tell(olga, task.id), tell(shop, task.id)]);
  const { id } = task.waitingOn[0];
  const bridge = await keyFor(harness, "bridge", ["delegate"]);
  const refused = [
    await olga.send("POST", `/v1/approvals/${id}/revision`, { args: { to: "eve" } }),
    await olga.decide(id, "approve", { args: { to: "eve" } }),
    await bridge.decide(id, "approve", { onBehalfOf: { id: "Olga" } }),
  ];
  expect(refused.map(({ status }) => status)).toEqual([403, 403, 403]);
  expect((await olga.decide(id, "reject")).body.status).toBe("rejected");
  await onlyBenApproves("told-again");
});

test("an administrator approves what they steered, as they do their own tasks", async () => {
  const task = await run([pay("root")]);
  await tell(harness.api, task.id);
  expect((await harness.api.decide(task.waitingOn[0].id, "approve")).body.status).toBe("approved");
});

test("an answer steers a task, and its giver can still answer the next question", async () => {
  const task = await run([ask, calls(call("rienda_ask_human", { question: "Sure?" })), pay("answered")]);
  await answer(olga, task);
  await answer(olga, await shop.settled(task.id));
  await onlyBenApproves("answered");
});

test("resuming a task steers it", async () => {
  const task = await run([pay("resumed")], { budget: { approvals: 0 } });
  await olga.post(`/v1/tasks/${task.id}/resume`, { budget: { approvals: 1 } });
  await onlyBenApproves("resumed");
});

test("running a trigger by hand steers its task, from the journal's first event", async () => {
  const { input } = harness.model.script(pay("triggered"));
  harness.project.write({ "rienda.yaml": JSON.stringify({ triggers: { leap: { ...LEAP_DAY, input } } }) });
  await harness.restartEverything();
  const { id } = await olga.post("/v1/triggers/leap/runs");
  expect((await harness.api.events(id))[0].data).toMatchObject({ owner: "trigger:leap", steeredBy: ["olga"] });
  await onlyBenApproves("triggered");
});

test("asking again for another's undo steers it", async () => {
  const [effect] = await harness.api.effects((await callTool(harness, "pay", { to: "undone" })).id);
  const path = `/v1/effects/${effect.id}/undo`;
  const { id } = await (await keyFor(harness, "otto", ["operator"])).post(path, {});
  for (const _ of [1, 2]) expect(await olga.post(path, {})).toMatchObject({ id, steeredBy: ["olga"] });
  await onlyBenApproves("undone");
  expect(await steeringOf(id)).toEqual([{ people: ["olga"], through: "request" }]);
});

test.each(["is stored", "was erased"])(
  "steering a task reaches the undo of its effect, when the task %s",
  async (fate) => {
    const to = fate.replace(" ", "-");
    const steps = [calls(call("pay", { to })), ask];
    // While the task is stored, even steering that came after the effect is known.
    const task = await run(fate === "is stored" ? steps : steps.reverse());
    await answer(olga, task);
    await shop.finished(task.id);
    const [effect] = await harness.api.effects(task.id);
    if (fate === "was erased") await harness.api.post("/v1/erasures", { taskId: task.id, ledger: "keep" });
    await harness.api.post(`/v1/effects/${effect.id}/undo`, {});
    await onlyBenApproves(to);
  },
);

test("steering a task reaches the sub-agents that it starts later", async () => {
  await answer(olga, await run([ask, calls(delegate(pay("later")))]));
  expect(await steeringOf(await onlyBenApproves("later"))).toEqual([{ people: ["olga"], through: "parent" }]);
});

test("steering a task reaches those that are already at work, two levels below it", async () => {
  const top = await run([calls(delegate(calls(delegate(pay("below")))))]);
  await tell(olga, top.id);
  await onlyBenApproves("below");
});

test("steering a sub-agent reaches its parent, and from there the next one", async () => {
  const top = await run([calls(delegate(ask)), pay("above"), calls(delegate(pay("beside")))]);
  await answer(olga, top);
  const { id } = await approvalFor("above");
  expect([(await olga.decide(id, "approve")).status, (await ben.decide(id, "approve")).status]).toEqual([403, 200]);
  await onlyBenApproves("beside");
  expect(await steeringOf(top.id)).toEqual([{ people: ["olga"], through: "child" }]);
});

test("steering a task reaches the later tasks of its thread, and no other thread", async () => {
  const first = await run([ask], { threadId: "chat" });
  await answer(olga, first);
  await shop.finished(first.id);
  await run([pay("threaded")], { threadId: "chat" });
  expect(await steeringOf(await onlyBenApproves("threaded"))).toEqual([{ people: ["olga"], through: "thread" }]);
  const apart = await run([pay("apart")], { threadId: "other" });
  expect((await olga.decide(apart.waitingOn[0].id, "approve")).body.status).toBe("approved");
});

test("a task that an earlier release stored between two calls still knows who steered it", async () => {
  const task = await run([ask, pay("upgraded")], { budget: { steps: 1 } });
  await answer(olga, task);
  expect((await shop.finished(task.id)).status).toBe("failed");
  const { tasks } = harness.adapter;
  const { steeredBy: _unknownThen, ...stored } = (await tasks.read(task.id)).state;
  expect(await currentState(tasks, { ...stored, format: 2 })).toMatchObject({ calls: [], steeredBy: ["olga"] });
});
