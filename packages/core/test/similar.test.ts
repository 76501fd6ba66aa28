import { describe, expect, test } from "vitest";
import { approvalView, pendingApprovals, plainSpelling } from "../src/index.ts";
import { LEASE_MS, TIMEOUT_MS } from "./builders.ts";
import {
  ARGS,
  called,
  created,
  exited,
  inOtherTask,
  inTurn,
  judged,
  type Move,
  modelAsks,
  onSecondCall,
  parked,
  play,
  type Row,
  reported,
  resolved,
  returned,
  threwToolError,
  timedOut,
  voted,
  waited,
} from "./story.ts";

const RUNS = ["call.judged", "effect.claimed: approved by policy"];
const RUNS_FOR_ANA = ["call.judged", "effect.claimed: approved by ana"];
const ASKS = ["call.judged", "call.gated"];

function holds({ story, events }: Row): void {
  expect(play(story).events).toEqual(events);
}

function approvalAfter(...story: Move[]) {
  const { state } = play([...story, parked]);
  return state && pendingApprovals(state).map(approvalView)[0];
}

// Stored keys and buckets are named by hashes of these results.
test.each([
  ["P-1001", "p-1001"],
  [" p - 1001\t\u00a0", "p-1001"],
  ["Ｐ－１００１", "p-1001"],
  ["p-10\u200b01", "p-1001"],
  ["JOSE\u0301", "jos\u00e9"],
  ["Straße", "strasse"],
  ["P_1001", "p_1001"],
])("the plain spelling of %j is %j", (text, plain) => {
  expect(plainSpelling(text)).toBe(plain);
});

describe.each([
  ["P-1", "p-1 "],
  ["P-1", "p-1"],
  ["p-1", "P-1"],
])("while another task has the key %j, a call with %j", (first, second) => {
  const twinRuns = inOtherTask(called, judged({ key: first }, { keyTtlMs: 60_000 }));
  const twinIsDone = inTurn(twinRuns, inOtherTask(reported(returned)));
  const [allowed, gated] = [judged({ key: second }), judged({ key: second, decision: "ask" })];
  const approved = inTurn(parked, voted("ana"));

  test.each<Row>([
    { rule: "asks if that one is done", story: [twinIsDone, called, allowed], events: ASKS },
    { rule: "asks if it runs", story: [twinRuns, called, allowed], events: ASKS },
    {
      rule: "asks if it is in doubt",
      story: [twinRuns, inOtherTask(reported(timedOut)), called, allowed],
      events: ASKS,
    },
    {
      rule: "runs if it failed",
      story: [twinRuns, inOtherTask(reported(threwToolError)), called, allowed],
      events: RUNS,
    },
    { rule: "asks until its keyTtl ends", story: [twinIsDone, waited(59_999), called, allowed], events: ASKS },
    { rule: "runs after that", story: [twinIsDone, waited(60_000), called, allowed], events: RUNS },
    { rule: "runs once approved", story: [twinIsDone, called, allowed, approved, allowed], events: RUNS_FOR_ANA },
    {
      rule: "asks again if it was approved before that one began",
      story: [called, gated, approved, twinRuns, gated],
      events: ASKS,
    },
    {
      rule: "is still denied",
      story: [twinIsDone, called, judged({ key: second, decision: "deny" })],
      events: ["call.judged", "call.observed: denied"],
    },
  ])("$rule", holds);

  test("names that effect, and lets in no approver whom the policy keeps out", () => {
    expect(approvalAfter(twinIsDone, called, allowed)).toMatchObject({
      similarTo: "eff_b_1_0",
      needs: [{ rule: "similar", approvers: [], quorum: 1 }],
    });
    const forFinance = judged({ key: second, decision: "ask", gate: { approvers: ["finance"] } });
    expect(approvalAfter(twinIsDone, called, forFinance)).toMatchObject({
      similarTo: "eff_b_1_0",
      approvers: ["finance"],
      needs: [{ rule: "test" }, { rule: "similar" }],
    });
  });
});

describe("a call with no key", () => {
  const allowed = judged();
  const once = inTurn(called, allowed, reported(returned));
  const repeat = inTurn(modelAsks(ARGS), allowed);

  test.each<Row>([
    { rule: "asks when it repeats an effect", story: [once, repeat], events: ASKS },
    {
      rule: "asks in the same step",
      story: [created(), modelAsks(ARGS, ARGS), allowed, onSecondCall(allowed)],
      events: ASKS,
    },
    { rule: "runs once approved", story: [once, repeat, parked, voted("ana"), allowed], events: RUNS_FOR_ANA },
    { rule: "runs with other arguments", story: [once, modelAsks({ order: 2 }), allowed], events: RUNS },
    { rule: "runs in another task", story: [once, inOtherTask(called, allowed)], events: RUNS },
    { rule: "runs after a failure", story: [called, allowed, reported(threwToolError), repeat], events: RUNS },
    {
      rule: "does not repeat itself when a person sends it to run again",
      story: [
        called,
        allowed,
        reported(timedOut),
        resolved("did_not_happen"),
        waited(2 * TIMEOUT_MS + LEASE_MS),
        allowed,
      ],
      events: RUNS,
    },
    {
      rule: "still repeats the first effect after a second has failed",
      story: [once, repeat, parked, voted("ana"), allowed, reported(threwToolError), repeat],
      events: ASKS,
    },
    {
      rule: "asks if the schema reads its arguments as the same",
      story: [once, modelAsks({ order: "1" }), judged({ more: { basis: { env: "", opinion: null, args: ARGS } } })],
      events: ASKS,
    },
    ...(["idempotent", "unknown"] as const).map((effect) => ({
      rule: `${effect === "unknown" ? "asks" : "runs"} if its effect is ${effect}`,
      story: [called, judged({ effect }), reported(returned), modelAsks(ARGS), judged({ effect })],
      events: effect === "unknown" ? ASKS : RUNS,
    })),
  ])("$rule", holds);

  test("names the effect that it repeats", () => {
    expect(approvalAfter(once, repeat)).toMatchObject({ similarTo: "eff_a_1_0", needs: [{ rule: "similar" }] });
    expect(approvalAfter(called, judged({ decision: "ask" }))).toMatchObject({ similarTo: null });
  });

  test("adds about 20 bytes to its task's state", () => {
    const sizeAfter = (steps: number): number => {
      const step = (order: number) => inTurn(modelAsks({ order }), allowed, reported(returned));
      const story = [created({ steps: 999, toolCalls: 999 }), ...Array.from({ length: steps }, (_, at) => step(at))];
      return JSON.stringify(play(story).state).length;
    };
    expect((sizeAfter(200) - sizeAfter(100)) / 100).toBeLessThan(21);
  });
});

describe("after a person says that a call with no key did not happen, and is not to run again", () => {
  const declined = (...before: Move[]) =>
    inTurn(called, judged(), reported(timedOut), ...before, resolved("did_not_happen", { retry: false }));
  const proposedAgain = inTurn(modelAsks(ARGS), judged());
  test.each<Row>([
    { rule: "the same call asks while the first may be running", story: [declined(), proposedAgain], events: ASKS },
    {
      rule: "it runs once the first is seen to end",
      story: [declined(), reported(exited), proposedAgain],
      events: RUNS,
    },
    {
      rule: "it runs if the first could no longer be running",
      story: [declined(waited(2 * TIMEOUT_MS + LEASE_MS)), proposedAgain],
      events: RUNS,
    },
  ])("$rule", holds);
});
