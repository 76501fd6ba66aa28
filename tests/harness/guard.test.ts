import { createClient, guard, guardTools, Refused, ToolError, Waiting } from "@rienda/sdk";
import { type Harness, until } from "@rienda/testing";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { keyFor, useHarness } from "../e2e/workbench.ts";
import { clientOf } from "./bank.ts";

const POLICY = "rules: [{ tool: wire, when: args.amount > 100, decision: ask }, { tool: wire, decision: allow }]";

let harness: Harness;
let admin: ReturnType<typeof clientOf>;
let key: string;
useHarness({ files: { "policy.yaml": POLICY } }, (started) => {
  [harness, admin] = [started, clientOf(started.api)];
});
// Each test has its own owner, so that no call looks like a repeat of an earlier test's effect in doubt.
let owners = 0;
beforeEach(async () => {
  ({ key } = await keyFor(harness, `app-${owners++}`, ["caller"]));
});

/** A guarded function, with what it ran on and the requests that it made. `network` stands between it and Rienda. */
function wire({ act = () => "sent", network = (send) => send(), ...options } = {}) {
  const [runs, requests, waits] = [[], [], []];
  const client = createClient({
    url: harness.api.url,
    key,
    retries: 0,
    fetch: (url, init) => network(() => fetch(url, init), requests.push(url)),
  });
  const call = guard(
    (args, context) => {
      runs.push({ args, ...context });
      return act();
    },
    { tool: "wire", client, onWait: (claim) => waits.push(claim), ...options },
  );
  async function decide(decision: object, nth = 0) {
    const { waitingOn } = await until("a wait", () => waits[nth]);
    await admin.approvals.decide(waitingOn[0].id, { decision: "approve", ...decision });
  }
  const effect = async () => (await admin.effects.all({ taskId: (runs[0] ?? waits[0]).taskId }))[0];
  return { call, runs, requests, waits, decide, effect };
}

const fail = (error: unknown) => () => Promise.reject(error);
const cutOff = fail(new TypeError("fetch failed"));

test("an allowed call takes two requests, and a repeat of its id gets the recorded result", async () => {
  const { call, runs, requests } = wire({ act: () => ({ at: new Date(0) }) });
  const callId = "é/".repeat(200);
  expect([await call({ amount: 5 }, { callId }), requests.length]).toEqual([{ at: new Date(0) }, 2]);
  expect(await call({ amount: 5 }, { callId })).toEqual({ at: "1970-01-01T00:00:00.000Z" });
  await expect(call({ amount: 6 }, { callId })).rejects.toMatchObject({ code: "idempotency_conflict" });
  await call({ amount: 5 });
  expect(new Set(runs.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2);
  expect(runs).toHaveLength(2);
});

test("a call that is tried again while an identical one is in doubt asks a person, until that is resolved", async () => {
  const { call, runs, effect } = wire({ act: fail(new Error("socket hang up")) });
  await expect(call({ amount: 41 })).rejects.toThrow("socket hang up");
  const again = await call({ amount: 41 }, { callId: "again", wait: false }).catch((error) => error);
  expect([again instanceof Waiting, runs.length]).toEqual([true, 1]);
  const { id, doubt } = await effect();
  expect(await harness.api.pendingApproval(again.taskId)).toMatchObject({ similarTo: id });

  expect(await wire().call({ amount: 42 })).toBe("sent");
  await admin.effects.resolve(id, { outcome: "happened", doubtId: doubt?.id });
  expect(await wire().call({ amount: 41 })).toBe("sent");
});

test("a model that repeats a call with no key in one run is asked about, and in another run is not", async () => {
  const client = createClient({ url: harness.api.url, key });
  const gateOf = (runId: string) => {
    const { tools, toolApproval } = guardTools(
      { wire: { execute: () => "sent" } },
      { runId, client, wait: false, guard: { wire: {} } },
    );
    return async (toolCallId: string, messages = []) => {
      const execution = { toolCallId, messages };
      return (
        (await toolApproval.wire({ amount: 43 }, execution))?.type ?? tools.wire.execute({ amount: 43 }, execution)
      );
    };
  };
  const [one, other] = [gateOf("one"), gateOf("other")];
  expect([await one("a"), await one("a"), await one("b"), await other("b")]).toEqual([
    "sent",
    "sent",
    "user-approval",
    "sent",
  ]);
  expect(await one("c", [{ role: "user", content: "Once more, please." }])).toBe("sent");
  expect(await one("d", [{ role: "user", content: "Only this message was kept." }])).toBe("sent");
});

test("an error that quotes a secret of the app is reported without it", async () => {
  vi.stubEnv("BANK_API_KEY", "sk/live+4eC39Hq");
  vi.stubEnv("BOOKS", "postgres://app:s3cret%40pw@db/books");
  vi.stubEnv("CARD_PIN_LIVE", "4821");
  const { call, effect } = wire({
    act: fail(new Error(`GET /?key=${encodeURIComponent("sk/live+4eC39Hq")} sk/live+4eC39Hq s3cret@pw 4821 48210`)),
  });
  await expect(call({ amount: 44 })).rejects.toThrow("4eC39Hq");
  vi.unstubAllEnvs();
  expect((await effect()).doubt?.reason).toContain(
    "key=[masked BANK_API_KEY] [masked BANK_API_KEY] [masked BOOKS] [masked CARD_PIN_LIVE] 48210",
  );
});

test("the function does not run while Rienda cannot be reached", async () => {
  const { call, runs } = wire({ network: cutOff });
  await expect(call({ amount: 5 })).rejects.toMatchObject({ code: "unreachable" });
  expect(runs).toEqual([]);
});

test("a wait outlasts an outage, and a report is sent until it is heard", async () => {
  const { call, runs, decide, effect } = wire({
    network: (send, nth) => (nth === 2 || (runs.length > 0 && outages-- > 0) ? cutOff() : send()),
  });
  let outages = 2;
  expect(await Promise.all([call({ amount: 500 }), decide({})])).toContain("sent");
  expect([runs.length, await effect()]).toMatchObject([1, { status: "done", result: "sent" }]);
});

test("a `run` that arrives after its claim has run out starts nothing", async () => {
  const { call, runs } = wire({
    timeout: "200ms",
    async network(send) {
      const response = await send();
      const { taskId } = await response.clone().json();
      await until("a doubt", async () => (await admin.effects.all({ taskId, status: "in_doubt" }))[0]);
      return response;
    },
  });
  await expect(call({ amount: 5 }, { callId: "late", wait: false })).rejects.toBeInstanceOf(Waiting);
  expect(runs).toEqual([]);
});

test.each([
  { error: new ToolError("No such account."), status: "failed" },
  { error: new Error("Reset \ud83d"), status: "in_doubt" },
  { error: new Error(""), status: "in_doubt" },
])("after $error the effect is $status", async ({ error, status }) => {
  const { call, effect } = wire({ act: fail(error) });
  await expect(call({ amount: 5 })).rejects.toBe(error);
  expect((await effect()).status).toBe(status);
});

const circular: Record<string, unknown> = {};
circular.self = circular;

test.each([
  { what: "nothing", result: undefined, recorded: null },
  { what: "a Map of bigints", result: new Map([["id", 7n]]), recorded: [["id", "7"]] },
  { what: "a cycle", result: circular, recorded: expect.stringContaining("[not JSON: ") },
  { what: "half a character", result: "a\ud83d", recorded: expect.stringContaining("a") },
  { what: "5 MB", result: "x".repeat(5e6), recorded: expect.stringContaining("[cut: ") },
  {
    what: "100 levels",
    result: JSON.parse("[".repeat(100) + "]".repeat(100)),
    recorded: expect.stringContaining("[["),
  },
])("a result of $what is returned as it is, and recorded", async ({ result, recorded }) => {
  const { call, effect } = wire({ act: () => result });
  expect((await call({ amount: 5 })) === result).toBe(true);
  expect(await effect()).toMatchObject({ status: "done", result: recorded });
});

test.each([
  { args: { to: new Map() }, says: "args.to is of the type Map" },
  { args: { rows: [{ amount: Number.NaN }] }, says: "args.rows.0.amount is NaN" },
  { args: { amount: 5n }, says: "args.amount is of the type BigInt" },
  { args: { amount: 5, toJSON: () => ({}) }, says: "args.toJSON is of the type Function" },
  { args: circular, says: "circular" },
  { args: "A-1", says: "one plain object" },
])("arguments are refused if $says", async ({ args, says }) => {
  const { call, requests } = wire();
  await expect(call(args)).rejects.toThrow(says);
  expect(requests).toEqual([]);
});

test("a key that is missing stops the call, since it would otherwise run with none", async () => {
  await expect(wire({ key: ({ order }) => order }).call({ amount: 5 })).rejects.toThrow("The key of wire is undefined");
});

describe("what is approved is what runs", () => {
  test("though the caller and a hook change the arguments during the wait", async () => {
    const { call, runs, decide } = wire({ facts: ({ to }) => void to.push("hook") });
    const args = { amount: 500, to: ["ana"], on: new Date(0) };
    const calling = call(args);
    args.to.push("eve");
    await Promise.all([calling, decide({})]);
    expect(runs).toMatchObject([{ args: { amount: 500, to: ["ana"], on: new Date(0) } }]);
  });

  test("after an edit, with that edit's key and facts", async () => {
    const { call, runs, decide, effect } = wire({ key: ({ on }) => on.getTime(), facts: () => ({ open: true }) });
    const args = { amount: 400, on: new Date(9).toISOString() };
    await Promise.all([call({ amount: 500, on: new Date(0) }), decide({ args })]);
    expect(runs).toMatchObject([{ args: { amount: 400, on: new Date(9) }, facts: { open: true } }]);
    expect(await effect()).toMatchObject({ args, key: "9" });
  });

  const inputSchema = z.object({ amount: z.number().max(600), to: z.string() });
  test.each([
    { args: { amount: 400, to: 7 }, says: "args.to must be a string" },
    { args: { amount: 400, to: "ana", cc: "eve" }, says: "args.cc must be absent" },
    { args: { amount: 700, to: "ana" }, inputSchema, says: "args.amount: Too big" },
    { args: { amount: 400, to: "ana", dryRun: true }, inputSchema, says: "its schema would turn it into" },
  ])("so nothing runs on an edit where $says", async ({ args, says, inputSchema }) => {
    const { call, runs, decide, effect } = wire({ inputSchema, facts: ({ to }) => ({ name: to.trim() }) });
    const [error] = await Promise.all([call({ amount: 500, to: "ana" }).catch((thrown) => thrown), decide({ args })]);
    expect(error).toBeInstanceOf(Refused);
    expect([error.message, runs, (await effect()).status]).toEqual([expect.stringContaining(says), [], "failed"]);
  });
});

describe("an abort", () => {
  test.each([
    { callId: undefined, status: "cancelled" },
    { callId: "kept", status: "waiting" },
  ])("of a wait with the id $callId leaves its task $status", async ({ callId, status }) => {
    const stop = new AbortController();
    const onWait = vi.fn(() => stop.abort(new Error("Closed.")));
    await expect(wire({ onWait }).call({ amount: 500 }, { callId, signal: stop.signal })).rejects.toThrow("Closed.");
    expect((await admin.tasks.get(onWait.mock.calls[0][0].taskId)).status).toBe(status);
  });

  test("while the claim is on its way leaves no doubt", async () => {
    const stop = new AbortController();
    const network = (send) => send().finally(() => stop.abort(new Error("Closed.")));
    const { call, runs } = wire({ network, key: () => "aborted" });
    await expect(call({ amount: 5 }, { signal: stop.signal })).rejects.toThrow("Closed.");
    expect([runs, await admin.effects.all({ key: "aborted" })]).toMatchObject([[], [{ status: "failed" }]]);
  });
});
