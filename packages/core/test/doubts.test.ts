import { describe, expect, test } from "vitest";
import { LEASE_MS, TIMEOUT_MS } from "./builders.ts";
import {
  again,
  called,
  cancelled,
  exited,
  inTurn,
  judged,
  notStarted,
  play,
  type Row,
  reconciled,
  reported,
  resolved,
  returned,
  swept,
  threw,
  threwToolError,
  timedOut,
  times,
  waited,
  workerLost,
} from "./story.ts";

/** From a claim until its tool can no longer be running: its time-out, one more, and a lease. */
const QUIET_MS = 2 * TIMEOUT_MS + LEASE_MS;

const inDoubt = inTurn(called, judged(), reported(timedOut));
const claimed = judged({}, { reconcilable: true });
const reconcilable = inTurn(called, claimed, reported(timedOut));
const runningAgain = inTurn(inDoubt, resolved("did_not_happen"), waited(QUIET_MS), claimed);
const heldBack = inTurn(inDoubt, resolved("did_not_happen"), judged());

describe("a person's resolution", () => {
  test.each<Row>([
    {
      rule: "happened: the call observes the result",
      story: [inDoubt, resolved("happened")],
      events: ["effect.resolved: happened by root", "call.observed: found"],
    },
    {
      rule: "did not happen: the call runs again",
      story: [inDoubt, resolved("did_not_happen")],
      events: ["effect.resolved: did_not_happen by root", "call.retried"],
    },
    {
      rule: "the new run needs a new verdict",
      story: [inDoubt, resolved("did_not_happen"), judged({ decision: "deny" })],
      events: ["call.judged", "call.observed: denied"],
    },
    {
      rule: "without a retry, the call observes an error",
      story: [inDoubt, resolved("did_not_happen", { retry: false })],
      events: ["effect.resolved: did_not_happen by root", "call.observed: tool_error"],
    },
    {
      rule: "a running effect cannot be resolved",
      story: [called, judged(), resolved("happened")],
      events: ["refused: effect_settled"],
    },
    {
      rule: "an old answer cannot settle a later doubt",
      story: [runningAgain, reported(timedOut, 2), again("resolve")],
      events: ["refused: effect_settled"],
    },
    {
      rule: "did not happen must name its try",
      story: [inDoubt, resolved("did_not_happen", { namesTry: false })],
      events: ["refused: invalid_request"],
    },
    {
      rule: "happened need not, since it runs nothing",
      story: [inDoubt, resolved("happened", { namesTry: false })],
      events: ["effect.resolved: happened by root", "call.observed: found"],
    },
    {
      rule: "with no key too, the new run waits while the first may be running",
      story: [heldBack],
      events: ["call.judged", "call.watching: in doubt"],
    },
    {
      rule: "it still waits just before quiet",
      story: [heldBack, waited(QUIET_MS - 1), swept],
      events: [],
    },
    {
      rule: "that wait ends at quiet",
      story: [heldBack, waited(QUIET_MS), swept],
      events: ["call.woken"],
    },
    {
      rule: "or when the first is seen to end",
      story: [heldBack, reported(exited)],
      events: ["effect.try_ended", "call.woken"],
    },
    {
      rule: "if the first succeeds meanwhile, there is no new run",
      story: [heldBack, reported(returned)],
      events: [
        "effect.conflict: happened",
        "task.warning",
        "effect.resolved: happened by late result",
        "call.observed: paid",
      ],
    },
    {
      rule: "it does not revive a cancelled task",
      story: [inDoubt, cancelled, resolved("did_not_happen")],
      events: ["effect.resolved: did_not_happen by root"],
    },
  ])("$rule", ({ story, events }) => {
    expect(play(story).events).toEqual(events);
  });
});

describe("reconcile", () => {
  test.each<Row>([
    {
      rule: "happened counts at once",
      story: [reconcilable, reconciled("happened")],
      events: ["effect.resolved: happened by reconcile", "call.observed: found"],
    },
    {
      rule: "did not happen does not count while the tool may be running",
      story: [reconcilable, waited(QUIET_MS - 1), reconciled("did_not_happen")],
      events: ["effect.checked: did_not_happen, again in 1 ms"],
    },
    {
      rule: "it counts after one more time-out and lease",
      story: [reconcilable, waited(QUIET_MS), reconciled("did_not_happen")],
      events: ["effect.resolved: did_not_happen by reconcile", "call.retried"],
    },
    {
      rule: "the wait for a lost worker's tool starts when its time is up",
      story: [called, claimed, waited(LEASE_MS), workerLost("worker"), reconciled("did_not_happen")],
      events: [`effect.checked: did_not_happen, again in ${2 * TIMEOUT_MS} ms`],
    },
    {
      rule: "what matters is when it was asked, not when it answered",
      story: [reconcilable, waited(QUIET_MS), reconciled("did_not_happen", 1)],
      events: ["effect.checked: did_not_happen, again in 0 ms"],
    },
    {
      rule: "it counts at once after the runner's exit",
      story: [reconcilable, reported(exited), reconciled("did_not_happen")],
      events: ["effect.resolved: did_not_happen by reconcile", "call.retried"],
    },
    {
      rule: "an earlier try's exit does not shorten the wait",
      story: [runningAgain, reported(threw, 2), reported(exited, 1), reconciled("did_not_happen")],
      events: ["effect.checked: did_not_happen, again in 4000 ms"],
    },
    {
      rule: "unknown is asked again",
      story: [reconcilable, reconciled("unknown")],
      events: [`effect.checked: unknown, again in ${QUIET_MS} ms`],
    },
    {
      rule: "the fourth unknown is the last",
      story: [reconcilable, times(4, reconciled("unknown"))],
      events: ["effect.checked: unknown, no more checks"],
    },
    {
      rule: "an answer that arrives twice counts once",
      story: [reconcilable, reconciled("unknown"), again("reportCheck")],
      events: [],
    },
    {
      rule: "it brings no fourth try",
      story: [
        called,
        ...[1, 2, 3].map((attempt) => inTurn(claimed, reported(exited, attempt), reconciled("did_not_happen"))),
      ],
      events: ["effect.resolved: did_not_happen by reconcile", "call.observed: tool_error"],
    },
  ])("$rule", ({ story, events }) => {
    expect(play(story).events).toEqual(events);
  });
});

describe("a late result", () => {
  test.each<Row>([
    {
      rule: "counts past the deadline if nothing has noticed",
      story: [called, judged(), waited(60_000), reported(returned)],
      events: ["effect.settled: happened", "call.observed: paid"],
    },
    {
      rule: "settles the doubt with its value",
      story: [inDoubt, reported(returned)],
      events: ["effect.try_ended", "effect.resolved: happened by late result", "call.observed: paid"],
    },
    {
      rule: "settles the doubt with a ToolError",
      story: [inDoubt, reported(threwToolError)],
      events: ["effect.try_ended", "effect.resolved: did_not_happen by late result", "call.observed: tool_error"],
    },
    {
      rule: "leaves the doubt if it is any other error",
      story: [inDoubt, reported(threw)],
      events: ["effect.try_ended"],
    },
    {
      rule: "is no conflict if it agrees with the person",
      story: [inDoubt, resolved("happened"), reported(returned)],
      events: ["effect.try_ended"],
    },
    {
      rule: "is a conflict if it denies what a person confirmed",
      story: [inDoubt, resolved("happened"), reported(threwToolError)],
      events: ["effect.conflict: did_not_happen", "task.warning"],
    },
    {
      rule: "is a conflict if the call has already failed",
      story: [inDoubt, resolved("did_not_happen", { retry: false }), reported(returned)],
      events: ["effect.conflict: happened", "task.warning"],
    },
    {
      rule: "stops a second run that is not claimed yet",
      story: [inDoubt, resolved("did_not_happen"), reported(returned)],
      events: [
        "effect.conflict: happened",
        "task.warning",
        "effect.resolved: happened by late result",
        "call.observed: paid",
      ],
    },
    {
      rule: "leaves a second run that is under way to finish",
      story: [runningAgain, reported(returned, 1)],
      events: ["effect.conflict: happened", "task.warning"],
    },
    {
      rule: "stops a third run when the second never started",
      story: [runningAgain, reported(returned, 1), reported(notStarted, 2)],
      events: ["effect.settled: did_not_happen", "effect.resolved: happened by late result", "call.observed: paid"],
    },
    {
      rule: "stops a third run when the second did not happen",
      story: [runningAgain, reported(returned, 1), reported(exited, 2), reconciled("did_not_happen")],
      events: [
        "effect.resolved: did_not_happen by reconcile",
        "effect.resolved: happened by late result",
        "call.observed: paid",
      ],
    },
  ])("$rule", ({ story, events }) => {
    expect(play(story).events).toEqual(events);
  });
});

test.each([
  { rule: "a doubt with no reconcile waits for a person", story: [inDoubt], status: "waiting" },
  { rule: "a doubt that reconcile may yet settle does not", story: [reconcilable], status: "running" },
  { rule: "it does once reconcile cannot tell", story: [reconcilable, reconciled("unknown")], status: "waiting" },
  { rule: "the wait for an earlier try to go quiet spends no time", story: [heldBack], status: "waiting" },
  { rule: "a resolution ends the wait", story: [inDoubt, resolved("happened")], status: "running" },
])("$rule", ({ story, status }) => {
  expect(play(story).state?.status).toBe(status);
});
