import { digest } from "@rienda/protocol";
import { call, calls, Harness } from "@rienda/testing";
import { expect, test } from "vitest";
import { callTool, useHarness } from "../e2e/workbench.ts";
import { creation, eventless, land, relyingOn, share } from "../stores/contract/bench.ts";
import { Bank, clientOf } from "./bank.ts";

const ALLOW = 'rules: [{ tool: "*", decision: allow }]';
const files = {
  "agents/clerk.md": '---\ndescription: Helps.\ntools: ["*"]\nagents: [clerk]\n---\nDo as you are asked.',
  "policy.yaml": ALLOW,
};
const bank = new Bank();
let harness: Harness;
let client: ReturnType<typeof clientOf>;
useHarness({ tools: bank.tools, files }, (started) => {
  [harness, client] = [started, clientOf(started.api)];
});

const run = (...replies) => harness.api.run({ agent: "clerk", input: harness.model.script(...replies).input });
const pay = (to: string) => run(calls(call("pay", { to })));
const mail = (to: string) => call("mail", { to });
const child = (...replies) =>
  call("rienda_run_agent", { agent: "clerk", input: harness.model.script(...replies).input });
const approvalOf = ({ waitingOn }) => harness.api.get(`/v1/approvals/${waitingOn[0].id}`);
const effectOf = async ({ id }) => (await harness.api.effects(id))[0];

let mailsSent = 0;
const mayMail = async (to: string) => Boolean(await effectOf(await run(calls(call("mail", { to, n: mailsSent++ })))));

async function limits(...each: string[]) {
  const written = each.map((own) => `{ tool: mail, per: args.to, decision: deny, ${own} }`);
  harness.project.write({ "policy.yaml": `${ALLOW}\nlimits: [${written}]` });
  await harness.service("tool-worker").reload();
}

test("of calls that race under four spellings of a key, one runs and the others name it", async () => {
  const spellings = ["P-1001", "p-1001", "p-1001 ", "Ｐ-1001"];
  const tasks = await Promise.all(spellings.map(pay));
  const { succeeded: [winner, ...more] = [], waiting = [] } = Object.groupBy(tasks, ({ status }) => status);
  expect([more, spellings.flatMap((to) => bank.kindsFor(to))]).toEqual([[], ["pay"]]);
  const approvals = await Promise.all(waiting.map(approvalOf));
  const { id } = await effectOf(winner);
  expect(approvals).toMatchObject(Array(3).fill({ similarTo: id, needs: [{ rule: "similar" }] }));

  // The second approval was given in view of one payment, and by then there are two.
  await harness.api.decide(approvals[0].id, "approve");
  await harness.api.finished(waiting[0].id);
  await harness.api.decide(approvals[1].id, "approve");
  const again = await harness.api.pendingApproval(waiting[1].id);
  expect(again.similarTo).toBe((await effectOf(waiting[0])).id);
});

test("the reviewer of a repeat is warned of its untrusted values, although policy allows the call", async () => {
  const claim = async (to: string) => {
    const request = { tool: "wire", args: { to }, key: to, token: crypto.randomUUID() };
    return (await harness.api.send("POST", "/v1/claims", request, { "idempotency-key": to })).body;
  };
  await Promise.all([pay("Traced"), claim("Guarded")]);
  const [keyed, keyless] = await Promise.all([pay("TRACED"), run(calls(mail("eve")), calls(mail("eve")))]);
  const guarded = await claim("GUARDED");
  const approvals = await Promise.all(
    [keyed.id, keyless.id, guarded.taskId].map((id) => harness.api.pendingApproval(id)),
  );
  const warnedOf = (...paths) => ({
    needs: [{ rule: "similar" }],
    untrusted: paths,
    cautions: paths.map((path) => ({ path })),
  });
  expect(approvals).toMatchObject([warnedOf("to", "amount"), warnedOf("to"), warnedOf("to")]);
});

test("a key that an undo has freed is similar to nothing, and one that was erased still is", async () => {
  const undone = await effectOf(await pay("Undone"));
  const undo = await harness.api.post(`/v1/effects/${undone.id}/undo`, { releaseKey: true });
  await harness.api.finished(undo.id);
  expect((await pay("UNDONE")).status).toBe("succeeded");

  const erased = await pay("Erased");
  const { id } = await effectOf(erased);
  await client.erasures.create({ taskId: erased.id, ledger: "erase" });
  expect((await approvalOf(await pay("ERASED"))).similarTo).toBe(id);
});

test.each([
  ["a child repeats its parent", () => [calls(mail("a")), calls(child(calls(mail("a"))))]],
  ["a parent repeats its child", () => [calls(child(calls(mail("a")))), calls(mail("a"))]],
  ["a parent races its child", () => [calls(child(calls(mail("a"))), mail("a"))]],
  ["two children race", () => [calls(child(calls(mail("a"))), child(calls(mail("a"))))]],
  [
    "a child repeats an earlier grandchild",
    () => [calls(child(calls(child(calls(mail("a")))))), calls(child(calls(mail("a"))))],
  ],
])("a call with no key asks when %s", async (_name, replies) => {
  const mails = async () => (await harness.api.list("/v1/effects?tool=mail")).map(({ id }) => id);
  const before = await mails();
  const task = await run(...replies());
  const approval = await approvalOf(task);
  await harness.api.decide(approval.id, "reject");
  expect((await harness.api.finished(task.id)).status).toBe("succeeded");
  expect(await mails()).toEqual([approval.similarTo, ...before]);
  const key = `marks-${task.id}`;
  expect((await harness.adapter.tasks.look({ keys: [key] })).sharedKeys.get(key)).toBeNull();
});

test("a limit keeps its use through changes of its window, and counts spellings of one value together", async () => {
  await limits("max: 2, window: 24h");
  expect([await mayMail("Ana"), await mayMail("ana "), await mayMail("ANA"), await mayMail("Bo")]).toEqual([
    true,
    true,
    false,
    true,
  ]);
  await limits("max: 2, window: 48h");
  expect([await mayMail("ana"), await mayMail("bo"), await mayMail("bo")]).toEqual([false, true, false]);
  await limits("max: 9, window: 1h", "max: 3, window: 7d");
  expect([await mayMail("ana"), await mayMail("ana")]).toEqual([true, false]);
  await limits("max: 1, window: 1h", "max: 9, window: 7d", "max: 99, window: 30d");
  expect(await mayMail("ana")).toBe(false);

  await limits("name: mails, max: 1, window: 5h");
  expect(await mayMail("cy")).toBe(true);
  await limits("name: mails, max: 1, window: 6h, when: args.n >= 0");
  expect(await mayMail("cy")).toBe(false);
  await limits();
});

test("a new or changed limit counts the reads in its window, a guarded function's too", async () => {
  const apply = async (...limits: string[]) => {
    const rules = 'rules: [{ tool: look, when: args.n == 99, decision: deny }, { tool: "*", decision: allow }]';
    harness.project.write({
      "policy.yaml": `${rules}\nlimits: [${limits.map((one) => `{ ${one}, decision: deny }`)}]`,
    });
    await harness.service("tool-worker").reload();
  };
  const mayLook = async (n: number, to = "ana") => (await callTool(harness, "look", { to, n })).status === "succeeded";
  const claim = async (n: number) => {
    const body = { tool: "peek", effect: "read", args: {}, token: "t".repeat(20) };
    return (await harness.api.send("POST", "/v1/claims", body, { "idempotency-key": `peek ${n}` })).body.status;
  };
  await apply();
  await run(calls(call("look", { to: "Ana", n: 3 }), call("look", { to: "bo", n: 50 })));
  expect([await mayLook(4), await mayLook(99), await claim(1)]).toEqual([true, false, "run"]);

  await apply("tool: look, per: args.to, sum: args.n, max: 10, window: 1h", 'tool: "pe*", max: 2, window: 1h');
  expect([await mayLook(4), await mayLook(2), await claim(2), await claim(3)]).toEqual([false, true, "run", "refused"]);
  await apply("tool: look, when: args.n > 2, max: 4, window: 1h");
  expect([await mayLook(5), await mayLook(5)]).toEqual([true, false]);
  await apply();
});

test("what format 2 counted under a limit still counts, however its value was spelled", async () => {
  const identity = digest([["mail"], undefined, undefined, undefined, "args.to", undefined, 3_600_000]);
  const shares = ["Di", "di"].map((per) => share(`call_${per}`, 1e6, { bucket: digest([identity, per]) }));
  await land(harness.adapter, relyingOn(eventless(creation(), { shares }), { seq: 0, head: "" }));
  await limits("max: 3, window: 1h");
  expect([await mayMail("Di"), await mayMail("Di")]).toEqual([true, false]);
  await limits();
});

test("a quota keeps its use through changes of its window, and counts spellings of one value together", async () => {
  await using own = await Harness.start({ files });
  const quota = async (window: string) => {
    own.project.write({
      "rienda.yaml": `prices: { openai-compatible/mock: { input: 1000000, output: 0 } }
quotas: [{ per: metadata.team, costUsd: 10, window: ${window} }]`,
    });
    await own.restartEverything();
  };
  const spend = (team: string) => {
    const { input } = own.model.script({ text: "done", usage: { input: 5, output: 0 } });
    return clientOf(own.api).tasks.submit({ agent: "clerk", input, metadata: { team } });
  };
  await quota("24h");
  for (const team of ["Sales", "sales "]) await own.api.finished((await spend(team)).id);
  for (const window of ["48h", "month", "day"]) {
    await quota(window);
    await expect(spend("SALES")).rejects.toMatchObject({ code: "quota_exceeded" });
    expect((await clientOf(own.api).quotas.all())[0].use).toMatchObject([{ costUsd: 10 }]);
  }
});
