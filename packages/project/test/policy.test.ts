import { applyPolicy } from "@rienda/core";
import { Folder } from "@rienda/testing";
import { expect, test } from "vitest";
import { loadPolicy, parseConfig, parsePolicy, resolveReceivers } from "../src/index.ts";

const CASE = {
  tool: "t",
  effect: "irreversible",
  opinion: null,
  args: { n: 100, half: 0.5 },
  facts: null,
  metadata: {},
  agent: null,
  env: "production",
};

test.each([
  "args.n == 100",
  "args.n == 100.0",
  "args.n != 101",
  "args.n >= 100",
  "99 < args.n",
  "args.half < 1",
  "args.n + 1 == 101",
  "args.n * 2 > 199.5",
  "args.n / 8 == 12.5",
  "1 - args.half == 0.5",
  "args.n % 2 == 0",
  "args.n in [1, 100]",
  "agent == null",
])("%s holds, as people expect", (when) => {
  const policy = parsePolicy("p", `rules: [{ tool: t, when: "${when}", decision: deny }]`);
  expect(applyPolicy(policy, CASE)).toMatchObject({ verdict: { decision: "deny" } });
});

test.each(["args.missing > 1", "args.n", "args.n > 'x'", "facts.x == 1"])("%s is an error, never a verdict", (when) => {
  const policy = parsePolicy(
    "p",
    `rules: [{ tool: t, when: "${when}", decision: deny }, { tool: t, decision: allow }]`,
  );
  expect(applyPolicy(policy, CASE)).toEqual({ error: expect.stringContaining("rules[0]") });
});

test.each([
  { rule: "{ tool: t, decision: alow }", says: 'Did you mean "allow"?' },
  { rule: "{ tool: t }", says: "decision is missing" },
  { rule: "{ tool: t, when: fact.x > 1, decision: ask }", says: "fact" },
  { rule: "{ tool: t, when: , decision: allow }", says: "when" },
  { rule: "{ tool: t, decision: ask, approvers: [] }", says: "at least one" },
  { rule: "{ tool: t, decision: allow, quorum: 2 }", says: "no effect" },
  { rule: "{ tool: t, decision: ask, expiresAfter: 1h, escalate: { after: 2h, to: a } }", says: "expire first" },
])("$rule is refused with its line", ({ rule, says }) => {
  const [{ line, message, remedy }] = parsePolicy("p", `rules:\n  - ${rule}`);
  expect([line, `${message} ${remedy}`]).toEqual([2, expect.stringContaining(says)]);
});

test("a policy under a slightly wrong name is an error, not an absence", () => {
  using project = new Folder({ "policy.yml": "rules: []" });
  expect(loadPolicy(project.path)).toMatchObject([{ file: "policy.yml", remedy: "Rename it to policy.yaml." }]);
});

test("a webhook's mistakes are named without its secret", () => {
  using typo = new Folder({
    "rienda.yaml": "webhooks:\n  - { url: 'https://example.com', secret: s, events: [aproval.requested] }",
  });
  expect(parseConfig(typo.path, {})).toMatchObject([{ line: 2, remedy: 'Did you mean "approval.requested"?' }]);
  using weak = new Folder({ "rienda.yaml": "webhooks:\n  - url: https://example.com\n    secret: hunter2" });
  const { webhooks, errors } = resolveReceivers(parseConfig(weak.path, {}), {});
  expect([webhooks, errors[0].line, JSON.stringify(errors).includes("hunter2")]).toEqual([[], 3, false]);
});
