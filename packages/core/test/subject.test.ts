import { applyPolicy, DEFAULT_GATE, needsOf, pauseMatches, stemmingFrom, subjectOf } from "@rienda/core";
import { compileQuotas } from "@rienda/core/quotas";
import { expect, test } from "vitest";
import { taskSpec } from "./builders.ts";

const top = subjectOf({ ...taskSpec(""), owner: "shop", agent: { name: "front", version: "v1" } });
const child = subjectOf({ ...taskSpec(""), owner: "shop", ...stemmingFrom(top, "back") });

const rule = (decision: string, agent?: string, more = {}) => ({
  label: `${decision} ${agent ?? "all"}`,
  tool: ["pay"],
  decision,
  agent: agent && [agent],
  ...more,
});
const judged = (rules, limits = []) =>
  applyPolicy(
    { version: "v1", rules, limits },
    { tool: "pay", effect: "irreversible", opinion: null, args: {}, facts: null, env: "test", subject: child },
  );

test.each([
  ["an allow above allows nothing below", [rule("allow", "front")], "default"],
  ["an allow above hides no deny below", [rule("allow", "front"), rule("deny")], "deny all"],
  ["a deny above beats an earlier allow below", [rule("allow", "back"), rule("deny", "front")], "deny front"],
  ["so does an ask", [rule("allow", "back"), rule("ask", "front")], "ask front"],
  [
    "a condition can name the agent above",
    [rule("allow", "back"), rule("deny", undefined, { when: ({ agent }) => agent === "front" })],
    "deny all",
  ],
  ["a rule for everyone keeps its place in the order", [rule("allow", "back"), rule("ask")], "allow back"],
  [
    "a rule that would not hold the agent above does not hold its child",
    [rule("allow", "front"), rule("deny", "front"), rule("allow", "back")],
    "allow back",
  ],
])("%s", (_name, rules, deciding) => {
  expect(judged(rules).verdict.rule).toBe(deciding);
});

test("where both agents' rules ask, the needs of both must be met", () => {
  const asking = (agent: string) => rule("ask", agent, { gate: { ...DEFAULT_GATE, approvers: [agent] } });
  const { verdict } = judged([asking("back"), asking("front")]);
  expect(needsOf(verdict).map(({ approvers }) => approvers)).toEqual([["back"], ["front"]]);
});

test("a child's call counts once in a limit, and once for each agent where that is split by agent", () => {
  const limit = { ...rule("deny"), identity: "a", lineage: "b", max: 1, windowMs: 1 };
  expect(judged([], [limit]).charges).toHaveLength(1);
  expect(judged([], [{ ...limit, per: ({ agent }) => agent }]).charges).toHaveLength(2);
});

test("a child counts in the quotas of each agent above it, once, and in one order for all tasks", () => {
  const allowancesOf = compileQuotas([
    { name: "each", per: "agent", running: 1 },
    { name: "costly", when: 'agent == "front"', costUsd: 1, window: "day" },
    { name: "all", costUsd: 2, window: "day" },
  ]);
  for (const agents of [child.agents, child.agents.toReversed()]) {
    const names = allowancesOf({ ...child, agents }, 0).map(({ quota, per }) => `${quota} ${per}`);
    expect(names).toEqual(["each back", "each front", "costly null", "all null"]);
  }
});

test("an undo is held by a pause of the original's owner, and of whoever asked for it", () => {
  const undo = subjectOf({ ...taskSpec(""), owner: "olga", agent: null, ...stemmingFrom(child) });
  const isHeldBy = (owner: string) => pauseMatches({ tool: null, agent: null, owner }, "pay.undo", undo);
  expect(["shop", "olga", "mall"].map(isHeldBy)).toEqual([true, true, false]);
});
