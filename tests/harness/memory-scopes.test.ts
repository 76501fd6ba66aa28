import { createHmac } from "node:crypto";
import { call, calls, Harness, runRienda } from "@rienda/testing";
import { expect, test } from "vitest";
import { useHarness } from "../e2e/workbench.ts";
import { clientOf } from "./bank.ts";

const KEEPER = "---\nmemory: true\n---\nRemember.";
const WEBHOOK = "agent: keeper, webhook: { signature: github, secret: hush }";
const files = {
  "agents/keeper.md": KEEPER,
  "agents/diary.md": "---\nmemory: shared\n---\nRemember.",
  "agents/middle.md": "---\nagents: [keeper]\n---\nDelegate.",
  "agents/top.md": "---\nagents: [middle]\n---\nDelegate.",
  "rienda.yaml": `triggers:
  scoped: { ${WEBHOOK}, memoryScope: event.customer }
  unscoped: { ${WEBHOOK} }
  leap: { agent: keeper, cron: "0 0 29 2 *" }`,
};
let harness: Harness;
useHarness({ files }, (started) => {
  harness = started;
});

const remember = (text: string) => harness.model.script(calls(call("rienda_remember", { text })));
const scopesOf = async (text: string) =>
  (await clientOf(harness.api).memory.all()).filter((note) => note.text === text).map(({ memoryScope }) => memoryScope);

test.each([
  ["keeper", "keeper keeps notes"],
  ["top", "keeper, a sub-agent of top, keeps notes"],
])("a task of %s needs a scope", async (agent, cause) => {
  expect(await harness.api.send("POST", "/v1/tasks", { agent, input: "Hello", memoryScope: null })).toMatchObject({
    status: 422,
    body: { code: "scope_required", detail: expect.stringMatching(`${cause}.*memory: shared. in agents/keeper.md`) },
  });
  expect(await harness.api.get("/v1/agents")).toMatchObject({
    data: expect.arrayContaining([expect.objectContaining({ name: agent, needsScope: true })]),
  });
});

test.each([
  { agent: "keeper", given: { memoryScope: "ana" }, scope: "ana" },
  { agent: "keeper", given: { threadId: "t1" }, scope: "t1" },
  { agent: "diary", given: { memoryScope: "luis" }, scope: "luis" },
  { agent: "diary", given: {}, scope: null },
])("$agent with $given writes in the scope $scope", async ({ agent, given, scope }) => {
  await harness.api.run({ agent, input: remember(`In ${scope}`).input, ...given });
  expect(await scopesOf(`In ${scope}`)).toEqual([scope]);
});

test("a sub-agent's scope is the thread of the task at the top", async () => {
  const delegate = (agent: string, { input }: { input: string }) =>
    harness.model.script(calls(call("rienda_run_agent", { agent, input })));
  const { input } = delegate("middle", delegate("keeper", remember("From below")));
  await harness.api.run({ agent: "top", input, threadId: "chat-with-ana" });
  expect(await scopesOf("From below")).toEqual(["chat-with-ana"]);
});

test.each(["keeper", "middle"])("below %s, a thread and a scope with one id keep their notes apart", async (agent) => {
  const run = ({ input }: { input: string }, given: object) => {
    const delegating = () => harness.model.script(calls(call("rienda_run_agent", { agent: "keeper", input }))).input;
    return harness.api.run({ agent, input: agent === "keeper" ? input : delegating(), ...given });
  };
  async function recalled(given: object) {
    const recalling = harness.model.script(calls(call("rienda_recall", {})));
    await run(recalling, given);
    return recalling.results.at(-1).notes.map(({ text }) => text);
  }
  const id = `17 of ${agent}`;
  await run(remember("Of the ticket"), { threadId: id });
  await run(remember("Of the customer"), { memoryScope: id });
  expect(await recalled({ threadId: id })).toEqual(["Of the ticket"]);
  expect(await recalled({ memoryScope: id })).toEqual(["Of the customer"]);
  expect(await recalled({ memoryScope: id, threadId: id })).toEqual(["Of the customer"]);
});

test("a webhook takes its scope from the event, and a schedule needs none", async () => {
  harness.model.otherwise = ({ calls: made }) =>
    made.length > 0 ? { text: "done" } : calls(call("rienda_remember", { text: "Triggered" }));
  async function scopeWrittenBy(id: string) {
    await harness.api.finished(id);
    return (await clientOf(harness.api).memory.all()).find(({ taskId }) => taskId === id).memoryScope;
  }
  async function scopeOf(trigger: string, event: object) {
    const body = JSON.stringify(event);
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", "hush").update(body).digest("hex")}` };
    const response = await fetch(`${harness.api.url}/v1/triggers/${trigger}/events`, { method: "POST", headers, body });
    const { id, code } = await response.json();
    return code ?? scopeWrittenBy(id);
  }
  expect([await scopeOf("scoped", { customer: "c-17" }), await scopeOf("scoped", { customer: 18 })]).toEqual([
    "c-17",
    "18",
  ]);
  for (const event of [{}, { customer: null }, { customer: "" }, { customer: { id: 1 } }])
    expect(await scopeOf("scoped", event)).toBe("scope_required");
  expect(await scopeOf("unscoped", { customer: "c-17" })).toBe("scope_required");
  expect(await scopeWrittenBy((await clientOf(harness.api).triggers.run("leap")).id)).toBeNull();

  const fault = "rienda.yaml:3: keeper keeps notes, and unscoped does not say whose they are";
  expect(harness.service("api").log).toContain(fault);
  const { stdout } = await runRienda(["check"], { cwd: harness.project.path });
  expect(stdout).toMatch(new RegExp(`${fault}[^]*: 1 error`));
});

test("a task that was admitted with no scope is resumed with none, though its agent now needs one", async () => {
  const { input } = harness.model.script(
    calls(call("rienda_recall", {})),
    calls(call("rienda_remember", { text: "Resumed" })),
  );
  const { id, status } = await harness.api.run({ agent: "diary", input, budget: { steps: 1 } });
  expect(status).toBe("failed");
  harness.project.write({ "agents/diary.md": KEEPER });
  await harness.restartEverything();
  await harness.api.post(`/v1/tasks/${id}/resume`, { budget: { steps: 9 } });
  await harness.api.finished(id);
  expect(await scopesOf("Resumed")).toEqual([null]);
});

test("an erasure by metadata finds a note whose task retention has deleted", async () => {
  await using own = await Harness.start({ files: { "agents/keeper.md": KEEPER } });
  const noteOf = (customer: string) => {
    const { input } = own.model.script(calls(call("rienda_remember", { text: `About ${customer}` })));
    return own.api.run({ agent: "keeper", input, memoryScope: customer, metadata: { customer } });
  };
  const [ana] = [await noteOf("ana"), await noteOf("luis")];
  own.project.write({ "rienda.yaml": "retention: 1ms" });
  await own.service("orchestrator").reload();
  await expect.poll(() => own.api.list("/v1/tasks")).toEqual([]);

  const { erasures, memory } = clientOf(own.api);
  expect(await erasures.create({ metadata: { customer: "ana" } })).toEqual({ erased: [ana.id], open: [] });
  expect(await memory.all()).toMatchObject([{ text: "About luis" }]);
});
