import { call, calls, type Harness, until } from "@rienda/testing";
import { afterEach, expect, test } from "vitest";
import { callTool, keyFor, useHarness } from "../e2e/workbench.ts";
import { Bank, CLERK, clientOf } from "./bank.ts";

const POLICY = `rules:
  - { tool: pay, when: "has(facts.frozen)", decision: deny }
  - { tool: pay, when: args.amount > 100, decision: ask }
  - { tool: [pay, mail], decision: allow }`;

const bank = new Bank();
let harness: Harness;
let client: ReturnType<typeof clientOf>;
const TRIGGERS = 'triggers: { nightly: { agent: clerk, cron: "0 3 29 2 *", input: Go. } }';
useHarness({ tools: bank.tools, files: { ...CLERK, "policy.yaml": POLICY, "rienda.yaml": TRIGGERS } }, (started) => {
  [harness, client] = [started, clientOf(started.api)];
});
afterEach(async () => {
  for (const { id } of await client.pauses.all()) await client.pauses.end(id);
});

const heldBy = (taskId: string, id: string) =>
  expect.poll(() => client.tasks.get(taskId)).toMatchObject({ status: "waiting", waitingOn: [{ type: "pause", id }] });

test("a pause holds effects, approved ones too, across a restart; reads and decisions go on", async () => {
  const large = await callTool(harness, "pay", { to: "large", amount: 500 });
  const pause = await client.pauses.create({ reason: "The bank is down." });
  expect(pause).toMatchObject({ reason: "The bank is down.", tool: null, by: "admin", running: [], warnings: [] });

  const script = harness.model.script(calls(call("look"), call("pay", { to: "small" })));
  const small = await harness.api.submit({ agent: "clerk", input: script.input });
  expect((await harness.api.decide(large.waitingOn[0].id, "approve")).body.status).toBe("approved");
  for (const { id } of [small, large]) await heldBy(id, pause.id);
  await harness.restartEverything();
  expect([bank.moves, (await harness.api.observations(small.id))[0]]).toEqual([[], "seen"]);

  expect((await harness.api.send("DELETE", `/v1/pauses/${pause.id}`)).status).toBe(204);
  for (const { id } of [small, large]) expect((await harness.api.finished(id)).status).toBe("succeeded");
  expect([bank.kindsFor("small"), bank.kindsFor("large"), await client.pauses.all()]).toEqual([["pay"], ["pay"], []]);
  expect((await harness.api.get(`/v1/tasks/${large.id}/audit`)).pauses).toMatchObject([{ pauseId: pause.id }]);
  await expect(client.pauses.end(pause.id)).rejects.toMatchObject({ code: "not_found" });
});

test("when a pause ends, its calls are judged on the facts as they then are", async () => {
  const pause = await client.pauses.create({ reason: "Fraud?" });
  const [allowed, approved] = [
    await callTool(harness, "pay", { to: "frozen" }),
    await callTool(harness, "pay", { to: "moved", amount: 500 }),
  ];
  await harness.api.decide(approved.waitingOn[0].id, "approve");
  await heldBy(approved.id, pause.id);
  Object.assign(bank.facts, { frozen: { frozen: true }, moved: { iban: "another" } });
  await client.pauses.end(pause.id);
  expect((await harness.api.finished(allowed.id)).error?.code).toBe("denied");
  expect((await harness.api.pendingApproval(approved.id)).changedFacts).toMatchObject([{ path: "iban" }]);
  expect([bank.kindsFor("frozen"), bank.kindsFor("moved")]).toEqual([[], []]);
});

test.for([
  [{ tool: "p*" }, ["ana pay", "bo pay", "bo direct"]],
  [{ owner: "ana" }, ["ana pay", "ana mail"]],
  [{ owner: "Ana", tool: "P*", agent: "CLERK" }, ["ana pay"]],
  [{ agent: "clerk" }, ["ana pay", "ana mail", "bo pay"]],
  [{ agent: "*", owner: "bo" }, ["bo pay", "bo direct"]],
] as const)("a pause of %j holds only %j", async ([scope, held]) => {
  const { id: pauseId } = await client.pauses.create({ reason: "Why not.", ...scope });
  const waiting: string[] = [];
  for (const name of ["ana pay", "ana mail", "bo pay", "bo direct"]) {
    const [owner, tool] = name.split(" ");
    const [api, args] = [await keyFor(harness, owner, ["submitter", "caller"]), { to: pauseId + name }];
    const { id } = await (tool === "direct"
      ? api.post("/v1/tools/pay/calls", { args })
      : api.submit({ agent: "clerk", input: harness.model.script(calls(call(tool, args))).input }));
    if ((await api.settled(id)).status === "waiting") waiting.push(name);
  }
  expect(waiting).toEqual(held);
});

test("a call waits out every pause that matches it, and can be cancelled meanwhile", async () => {
  const [first, second] = [await client.pauses.create({ reason: "1" }), await client.pauses.create({ reason: "2" })];
  const task = await callTool(harness, "pay", { to: "twice held" });
  await client.pauses.end(first.id);
  await heldBy(task.id, second.id);
  expect(await client.tasks.cancel(task.id)).toMatchObject({ status: "cancelled", waitingOn: [] });
  await client.pauses.end(second.id);
  await callTool(harness, "mail");
  expect(bank.kindsFor("twice held")).toEqual([]);
});

test("a pause names what is already running; only an abort stops that, and leaves it in doubt", async () => {
  let signal: AbortSignal | undefined;
  bank.afterMove = (to, given) => {
    if (to !== "slow") return Promise.resolve();
    signal = given;
    return new Promise((_, reject) => given.addEventListener("abort", () => reject(given.reason)));
  };
  const { id } = await client.tools.call("pay", { args: { to: "slow" } });
  await until("the payment to start", () => signal);
  expect((await client.pauses.create({ reason: "Stop.", tool: "mail" })).running).toEqual([]);
  expect((await client.pauses.create({ reason: "Stop." })).running).toMatchObject([{ taskId: id, status: "running" }]);

  await client.tasks.cancel(id);
  await callTool(harness, "look");
  expect(signal?.aborted).toBe(false);
  expect((await harness.api.send("POST", `/v1/tasks/${id}/cancel`, { abrot: true })).status).toBe(400);
  await client.tasks.cancel(id, { abort: true });
  await expect.poll(() => harness.api.effects(id)).toMatchObject([{ status: "in_doubt" }]);
  expect([signal?.aborted, bank.kindsFor("slow")]).toEqual([true, ["pay"]]);
});

test("a pause that matches nothing says so, and one with no reason or a stray field is refused", async () => {
  const { warnings } = await client.pauses.create({ reason: "Typo.", tool: "pya", agent: "clerc" });
  expect(warnings).toEqual([
    expect.stringMatching(/^pya matches no tool/),
    expect.stringMatching(/^clerc matches no agent/),
  ]);
  for (const body of [{}, { reason: " " }, { reason: "x", tools: "pay" }, { reason: "x", tool: "" }])
    expect((await harness.api.send("POST", "/v1/pauses", body)).status).toBe(400);
});

test("a pause of an owner that nobody is says so in the list too, until there is one", async () => {
  const warningsOf = async (owner: string) => (await client.pauses.create({ reason: "Who?", owner })).warnings;
  expect([await warningsOf("ADMIN"), await warningsOf("Trigger:Nightly"), await warningsOf("nightly")]).toEqual([
    [],
    [],
    [expect.stringMatching(/^nightly matches no known owner.*trigger:nightly\.$/)],
  ]);
  const unknown = [expect.stringMatching(/^Sam matches no known owner/)];
  const listed = async () => (await client.pauses.all()).find(({ owner }) => owner === "Sam")?.warnings;
  expect([await warningsOf("Sam"), await listed()]).toEqual([unknown, unknown]);

  const sam = await keyFor(harness, "sam", ["caller"]);
  expect(await listed()).toEqual([]);
  await sam.post("/v1/tools/pay/calls", { args: { to: "by sam" } });
  for (const { id, name } of await client.keys.all()) if (name === "sam") await client.keys.revoke(id);
  expect(await listed()).toEqual([]);
});

test("an operator stops, cancels and reads anyone's work, but approves nothing", async () => {
  const operator = await keyFor(harness, "olga", ["operator"]);
  const task = await callTool(harness, "pay", { to: "gated", amount: 500 });
  expect((await operator.get(`/v1/approvals/${task.waitingOn[0].id}`)).status).toBe("pending");
  expect((await operator.decide(task.waitingOn[0].id, "approve")).status).toBe(403);
  expect((await operator.post(`/v1/tasks/${task.id}/cancel`)).status).toBe("cancelled");
  const { id, by } = await operator.post("/v1/pauses", { reason: "Mine." });
  expect(by).toBe("olga");

  const confined = await keyFor(harness, "pia", ["operator"], { tools: ["mail"] });
  expect((await confined.send("POST", "/v1/pauses", { reason: "All." })).status).toBe(403);
  expect((await confined.send("DELETE", `/v1/pauses/${id}`)).status).toBe(403);
  expect((await confined.send("POST", "/v1/pauses", { reason: "Mail.", tool: "mail" })).status).toBe(201);
});

test("a caller cancels its own calls, and nobody else's", async () => {
  const [own, other] = [await keyFor(harness, "cy", ["caller"]), await keyFor(harness, "di", ["caller"])];
  const { id } = await own.post("/v1/tools/pay/calls", { args: { to: "own", amount: 500 } });
  expect((await other.send("POST", `/v1/tasks/${id}/cancel`)).status).toBe(404);
  expect((await own.post(`/v1/tasks/${id}/cancel`)).status).toBe("cancelled");
});
