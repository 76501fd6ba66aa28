import { channels } from "@rienda/engine/ports";
import type { ClaimRequest } from "@rienda/sdk";
import { Harness, until } from "@rienda/testing";
import { beforeAll, describe, expect, test } from "vitest";
import { keyFor, useHarness } from "../e2e/workbench.ts";
import { Bank, clientOf } from "./bank.ts";

const POLICY = `rules:
  - { tool: wire, when: args.amount > 1000, decision: deny, reason: Too much. }
  - { tool: wire, when: args.amount > 100, decision: ask }
  - { tool: peek, when: args.amount > 100, decision: ask }
  - { tool: vouch, when: '"input" in origins.to', decision: allow }
  - { tool: close, when: facts.isOpen, decision: allow }
  - { tool: [wire, sync], decision: allow }
limits:
  - { tool: count, max: 1, window: 1h, decision: deny }`;

let harness: Harness;
let admin: ReturnType<typeof clientOf>;
let app: ReturnType<typeof clientOf>;
useHarness({ tools: new Bank().tools, files: { "policy.yaml": POLICY } }, (started) => {
  [harness, admin] = [started, clientOf(started.api)];
});
beforeAll(async () => {
  app = clientOf(await keyFor(harness, "app", ["caller"]));
});

let calls = 0;

/** One call, which each attempt asks about under a token of its own. */
function newCall(fixed: Partial<ClaimRequest> = {}, client = app) {
  const idempotencyKey = `call-${++calls}`;
  return (token: string, more: Partial<ClaimRequest> = {}, wait = 0) =>
    client.claims.request({ tool: "wire", args: { amount: 5 }, token, ...fixed, ...more }, { idempotencyKey, wait });
}

const approve = (id: string, more = {}) => admin.approvals.decide(id, { decision: "approve", ...more });
const effectOf = async (taskId: string) => (await admin.effects.all({ taskId }))[0];
const inDoubt = (taskId: string) =>
  until("a doubt", async () => (await admin.effects.all({ taskId, status: "in_doubt" }))[0]);

test("of many attempts at once, one token is told to run, and the others are given its result", async () => {
  const ask = newCall({ metadata: { customer: "c-17" } });
  const tokens = Array.from({ length: 12 }, (_, at) => `token-${at}`);
  const answers = await Promise.all(tokens.map((token) => ask(token)));
  const runners = tokens.filter((_, at) => answers[at].status === "run");
  expect(runners).toHaveLength(1);
  const [token, other] = [runners[0], tokens.find((one) => one !== runners[0])];
  const { taskId, idempotencyKey } = await ask(token);
  const effect = await effectOf(taskId);
  expect([idempotencyKey, await ask(other)]).toMatchObject([
    answers[tokens.indexOf(token)].idempotencyKey,
    { status: "waiting", waitingOn: [{ type: "effect", id: effect.id }] },
  ]);
  expect(JSON.stringify(await harness.api.events(taskId))).not.toContain(token);

  await expect(app.claims.report(taskId, { token: other, result: "forged" })).rejects.toMatchObject({
    code: "claim_not_held",
  });
  const held = ask(other, {}, 30);
  const done = { taskId, status: "done", args: { amount: 5 }, waitingOn: [], result: { ref: 7 }, duplicate: false };
  expect(await app.claims.report(taskId, { token, result: { ref: 7 } })).toEqual(done);
  expect([await held, await ask(token), await app.claims.report(taskId, { token, result: { ref: 7 } })]).toEqual([
    done,
    done,
    done,
  ]);
  expect(await effectOf(taskId)).toMatchObject({
    status: "done",
    approvedBy: "policy",
    tries: 1,
    metadata: { customer: "c-17" },
  });
  await expect(admin.effects.undo(effect.id)).rejects.toMatchObject({ code: "not_undoable" });
});

describe("a call that is gated", () => {
  test("tells its reviewers who asks, and is asked about again when its facts change", async () => {
    const ask = newCall({ args: { amount: 500 }, driftingFacts: ["seenAt"] });
    const first = await ask("a", { facts: { balance: 900, seenAt: 1 } });
    const approval = await admin.approvals.get(first.waitingOn[0].id);
    expect(approval).toMatchObject({ owner: "app", guarded: true, facts: { balance: 900 }, origins: { amount: [] } });

    // Facts from before a wait are never acted on.
    const held = ask("a", { facts: { balance: 900, seenAt: 1 } }, 30);
    await until("the request to be held", () => harness.adapter.hints.hasListeners(`changed:${first.taskId}`));
    await approve(approval.id);
    expect(await held).toMatchObject({ status: "waiting", waitingOn: [{ type: "caller", id: "wire" }] });

    const again = await ask("a", { facts: { balance: 10, seenAt: 2 } });
    expect(await admin.approvals.get(again.waitingOn[0].id)).toMatchObject({
      changedFacts: [{ path: "balance", was: 900, now: 10 }],
    });
    await approve(again.waitingOn[0].id);
    expect((await ask("b", { facts: { balance: 10, seenAt: 3 } })).status).toBe("run");
    expect(await effectOf(first.taskId)).toMatchObject({ approvedBy: "admin", facts: { balance: 10 } });
  });

  test("runs on an edit only with the key and facts of the edited arguments", async () => {
    const [proposed, edited] = [
      { amount: 500, order: "A" },
      { amount: 400, order: "B" },
    ];
    const ask = newCall({ args: proposed, key: "A" });
    const { taskId, waitingOn } = await ask("a");
    await approve(waitingOn[0].id, { args: edited });
    expect(await ask("a", {}, 30)).toMatchObject({ status: "waiting", args: edited, waitingOn: [{ type: "caller" }] });
    expect(await ask("a", { args: edited, key: "B" })).toMatchObject({ status: "run", args: edited });
    await app.claims.report(taskId, { token: "a", result: null });
    expect([await effectOf(taskId), await ask("b")]).toMatchObject([
      { args: edited, key: "B" },
      { status: "done", args: edited },
    ]);
    await expect(ask("b", { args: { amount: 1 } })).rejects.toMatchObject({ code: "idempotency_conflict" });
  });

  test("with nothing to look up, runs at the end of the wait that it was approved in", async () => {
    const ask = newCall({ args: { amount: 500 } });
    const { waitingOn } = await ask("a");
    const held = ask("a", {}, 30);
    await approve(waitingOn[0].id, { args: { amount: 200 } });
    expect(await held).toMatchObject({ status: "run", args: { amount: 200 } });
  });

  test("is refused with the reviewer's note", async () => {
    const ask = newCall({ args: { amount: 500 } });
    await admin.approvals.decide((await ask("a")).waitingOn[0].id, { decision: "reject", note: "Not ours." });
    expect(await ask("a")).toMatchObject({
      status: "refused",
      error: { code: "rejected", message: expect.stringContaining("Not ours.") },
    });
  });
});

test.each([
  { why: "a rule denies it", request: { args: { amount: 5000 } }, code: "denied" },
  { why: "a rule cannot read it", request: { args: {} }, code: "policy_error" },
])("a call is refused when $why", async ({ request, code }) => {
  expect(await newCall(request)("a")).toMatchObject({ status: "refused", error: { code } });
});

test("no argument counts as a task's input, since a model wrote it", async () => {
  expect((await newCall({ tool: "vouch", args: { to: "eve" } })("a")).waitingOn).toMatchObject([{ type: "approval" }]);
});

test("a key is held, then gives duplicates, and is free again after an error or by an operator's word", async () => {
  const [first, second, third] = [1, 2, 3].map(() => newCall({ key: "order-1" }));
  const failing = await first("a");
  expect((await second("b")).waitingOn).toEqual([{ type: "effect", id: (await effectOf(failing.taskId)).id }]);
  expect(await app.claims.report(failing.taskId, { token: "a", error: "No such order." })).toMatchObject({
    status: "refused",
    error: { code: "tool_error", message: "No such order." },
  });
  const { taskId, status } = await second("b", {}, 30);
  const lookAlike = { duplicate: true, result: 1 };
  await app.claims.report(taskId, { token: "b", result: lookAlike });
  expect([status, await second("c"), await third("c")]).toMatchObject([
    "run",
    { status: "done", result: lookAlike, duplicate: false },
    { status: "done", result: lookAlike, duplicate: true },
  ]);
  await admin.effects.freeKey((await effectOf(taskId)).id, { note: "The bank returned it." });
  expect((await newCall({ key: "order-1" })("d")).status).toBe("run");
});

describe("a function that may have run", () => {
  test("is in doubt after its time-out, and a later report is a late result", async () => {
    const ask = newCall({ timeout: "300ms" });
    const { taskId } = await ask("a");
    const { id } = await inDoubt(taskId);
    await expect
      .poll(() => harness.api.list("/v1/inbox"))
      .toContainEqual(expect.objectContaining({ id, guarded: true }));
    for (const token of ["a", "b"])
      expect(await ask(token)).toMatchObject({ status: "waiting", waitingOn: [{ type: "effect", id }] });
    expect(await app.claims.report(taskId, { token: "a", result: "paid" })).toMatchObject({
      status: "done",
      result: "paid",
    });
    expect((await effectOf(taskId)).resolution).toMatchObject({ by: "late result" });
  });

  test("runs again only on a person's word, and its next doubt has another id", async () => {
    const ask = newCall();
    const { taskId } = await ask("a");
    const doubts = [];
    for (const _round of [1, 2]) {
      expect((await app.claims.report(taskId, { token: "a", unknown: "Connection reset." })).status).toBe("waiting");
      const { id, doubt } = await inDoubt(taskId);
      doubts.push(doubt.id);
      await admin.effects.resolve(id, { outcome: "did_not_happen", doubtId: doubt.id });
      expect((await ask("a", {}, 30)).status).toBe("run");
    }
    expect(doubts[0]).not.toBe(doubts[1]);
    expect(await harness.api.list("/v1/decisions?status=did_not_happen")).toMatchObject([{ guarded: true }]);
  });

  test("is tried again under the same idempotencyKey if it is idempotent, and is in doubt if its caller stays away", async () => {
    const ask = newCall({ tool: "sync", effect: "idempotent", timeout: "1s" });
    const { taskId, idempotencyKey } = await ask("a");
    expect(await ask("b", {}, 30)).toMatchObject({ status: "run", idempotencyKey });
    expect((await inDoubt(taskId)).doubt.reason).toContain("Its caller did not come back");
  });

  test("warns whoever settles its doubt that the time-out has not stopped it", async () => {
    const { taskId } = await newCall({ timeout: "1ms" })("a");
    expect((await inDoubt(taskId)).doubt.reason).toMatch(/without a result\. Rienda cannot stop a guarded function/);
  });

  test("is tried again on the first try's facts, which that try may have changed", async () => {
    const ask = newCall({ tool: "close", effect: "idempotent", timeout: "1s" });
    await ask("a", { facts: { isOpen: true } });
    const again = await until("the second try", async () => {
      const claim = await ask("b", { facts: { isOpen: false } }, 1);
      const isOver = claim.status !== "waiting" || (await effectOf(claim.taskId)).status === "in_doubt";
      return isOver && claim;
    });
    expect(again).toMatchObject({ status: "run", facts: { isOpen: true } });
  });
});

test("a call with no key asks while an identical one is in doubt, though the request sets nothing", async () => {
  const args = { amount: 6 };
  const { taskId } = await newCall({ args })("t");
  await app.claims.report(taskId, { token: "t", unknown: "socket hang up" });
  const again = await newCall({ args })("t");
  expect(again.status).toBe("waiting");
  expect(await harness.api.pendingApproval(again.taskId)).toMatchObject({ similarTo: (await inDoubt(taskId)).id });
});

test("a duplicate gets another owner's result only if its own call is authorised", async () => {
  const other = clientOf(await keyFor(harness, "other-app", ["caller"]));
  const gated = { args: { amount: 500 }, key: "card-1" };
  const [first, parked] = [newCall(gated), newCall(gated, other)];
  const [{ taskId }] = [await first("t"), await parked("t")];
  await approve((await harness.api.pendingApproval(taskId)).id);
  expect((await first("t")).status).toBe("run");
  await app.claims.report(taskId, { token: "t", result: "code 4821" });

  const withheld = { status: "done", duplicate: true, result: null, message: expect.stringContaining("another owner") };
  expect([await parked("t", {}, 30), await newCall(gated, other)("t")]).toMatchObject([withheld, withheld]);
  const given = { status: "done", duplicate: true, result: "code 4821" };
  expect([await newCall(gated)("t"), await newCall({ key: gated.key }, other)("t")]).toMatchObject([given, given]);
});

test("a read is judged and counted, and has no entry in the ledger", async () => {
  const ask = newCall({ tool: "count", effect: "read" });
  const { taskId, status } = await ask("a");
  await app.claims.report(taskId, { token: "a", result: 3 });
  expect([status, await app.claims.report(taskId, { token: "a", result: 3 }), await effectOf(taskId)]).toMatchObject([
    "run",
    { status: "done", result: 3, duplicate: false },
    undefined,
  ]);
  expect((await harness.api.events(taskId)).filter(({ type }) => type === "call.judged")).toHaveLength(1);
  expect((await newCall({ tool: "count", effect: "read" })("a")).error.code).toBe("denied");

  const gated = await newCall({ tool: "peek", effect: "read", args: { amount: 500 } })("a");
  await expect(app.claims.report(gated.taskId, { token: "a", result: 1 })).rejects.toMatchObject({
    code: "claim_not_held",
  });
});

test("a request is refused for a project's tool, a name that is out of reach or reserved, and no Idempotency-Key", async () => {
  const confined = clientOf(await keyFor(harness, "confined", ["caller"], { tools: ["sync"] }));
  const codeOf = (asked: Promise<unknown>) => asked.catch(({ code }) => code);
  const { taskId } = await newCall({ args: { amount: 7 } })("a");
  expect([
    await codeOf(newCall({ tool: "pay" })("a")),
    await codeOf(newCall({}, confined)("a")),
    await codeOf(newCall({ tool: "pay.undo" })("a")),
    await codeOf(newCall({ tool: "rienda_ask" })("a")),
    await codeOf(newCall({ facts: "x".repeat(70_000) })("a")),
    await codeOf(
      harness.api.send("POST", "/v1/claims", { tool: "wire", args: {}, token: "a" }).then(({ status }) => status),
    ),
    await codeOf(confined.claims.report(taskId, { token: "a", result: 1 })),
    await codeOf(app.claims.report(taskId, { token: "a", result: 1, error: "Both." })),
  ]).toEqual([
    "tool_exists",
    "forbidden",
    "invalid_request",
    "invalid_request",
    "invalid_request",
    400,
    "not_found",
    "invalid_request",
  ]);
  expect((await app.claims.report(taskId, { token: "a", result: "x".repeat(3_000_000) })).result).toMatch(/\[cut: /);
});

test("a call is judged by the policy that the workers have, also after the store has gone back to an older one", async () => {
  await using own = await Harness.start({ files: { "policy.yaml": POLICY } });
  const statusNow = async () => (await newCall({}, clientOf(own.api))("a")).status;
  const older = await own.adapter.documents.get("policy", "");
  expect(await statusNow()).toBe("run");
  own.project.write({ "policy.yaml": "rules: [{ tool: wire, decision: deny }]" });
  await own.service("tool-worker").reload();
  expect(await statusNow()).toBe("refused");
  await own.adapter.documents.write([
    { kind: "policy", id: "", text: older },
    { kind: "catalog-version", id: "", text: "restored" },
  ]);
  await expect.poll(statusNow).toBe("refused");
});

test("a held request whose task the store loses is told to ask again, and its repeat is judged afresh", async () => {
  const ask = newCall({ args: { amount: 777 } });
  const held = ask("token", {}, 30);
  const isMine = ({ args }) => args.amount === 777;
  const { taskId } = await until("the approval", async () => (await admin.approvals.all()).find(isMine));
  const { tasks, records, hints } = harness.adapter;
  await until("the task to be deleted", async () => {
    const [state, stored] = [await records.get("tasks", taskId), await records.ofTask(taskId)];
    return tasks.delete({ taskId, state, records: stored, keep: [], holders: [] });
  });
  hints.publish(channels.task(taskId), "");
  expect(await held).toMatchObject({ taskId, status: "waiting" });
  const again = await ask("token");
  expect(again).toMatchObject({ status: "waiting", waitingOn: [{ type: "approval" }] });
  expect(again.taskId).not.toBe(taskId);
});
