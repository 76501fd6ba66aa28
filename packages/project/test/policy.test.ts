import { applyPolicy, DEFAULT_GATE } from "@rienda/core";
import { Folder } from "@rienda/testing";
import { expect, test } from "vitest";
import { choosePolicy, loadPolicy, parseConfig, parsePolicy, resolveReceivers } from "../src/index.ts";

const CASE = {
  tool: "t",
  effect: "irreversible",
  opinion: null,
  args: { n: 100, half: 0.5 },
  facts: null,
  subject: { agents: [], metadata: {} },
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
  { rule: "{ tool: t, when: args.id == 1234567890123456789, decision: deny }", says: "Put it in quotes" },
  { rule: '{ tool: t, when: "args.id in [7, 1234567890123456789]", decision: deny }', says: "Put it in quotes" },
  { rule: "{ tool: t, when: , decision: allow }", says: "when" },
  { rule: "{ tool: t, decision: ask, approvers: [] }", says: "at least one" },
  { rule: "{ tool: t, decision: allow, quorum: 2 }", says: "no effect" },
  { rule: "{ tool: t, decision: deny, membersOnly: true }", says: "no effect" },
  { rule: "{ tool: t, decision: ask, members_only: true }", says: 'Did you mean "membersOnly"?' },
  { rule: "{ tool: t, decision: ask, cumulative: always }", says: "boolean" },
  { rule: `{ tool: t, when: "args.s.matches('(a')", decision: deny }`, says: "missing closing )" },
  { rule: `{ tool: t, when: "args.s.matches('^(?!test)')", decision: deny }`, says: "Use a second `matches`" },
  { rule: "{ tool: t, decision: ask, expiresAfter: 1h, escalate: { after: 2h, to: a } }", says: "expire first" },
])("$rule is refused with its line", ({ rule, says }) => {
  const [{ line, message, remedy }] = parsePolicy("p", `rules:\n  - ${rule}`);
  expect([line, `${message} ${remedy}`]).toEqual([2, expect.stringContaining(says)]);
});

test.each(["cre\u0301dito", "बड़ी राशि", "too\u00a0large"])("a rule may be named %s", (name) => {
  expect(parsePolicy("p", `rules: [{ name: ${name}, tool: t, decision: deny }]`)).toMatchObject({
    rules: [{ label: name }],
  });
});

test("rules and limits carry who must approve", () => {
  const { rules, limits } = parsePolicy(
    "p",
    `rules: [{ tool: t, decision: deny, cumulative: true }, { tool: t, decision: ask, membersOnly: true }]
limits: [{ tool: t, max: 1, window: 1h, approvers: risk, quorum: 2, membersOnly: true }, { tool: t, max: 1, window: 1h }]`,
  );
  expect([...rules, ...limits].map(({ cumulative, gate }) => [cumulative, gate])).toEqual([
    [true, undefined],
    [false, { ...DEFAULT_GATE, membersOnly: true }],
    [undefined, { ...DEFAULT_GATE, approvers: ["risk"], quorum: 2, membersOnly: true }],
    [undefined, undefined],
  ]);
});

test.each(["approvers: risk", "quorum: 2", "membersOnly: true"])("a limit that denies takes no %s", (key) => {
  expect(parsePolicy("p", `limits: [{ tool: t, max: 1, window: 1h, decision: deny, ${key} }]`)).toMatchObject([
    { message: expect.stringContaining("no effect") },
  ]);
});

test("the version changes only with the meaning, and a limit's identity only with what it counts", () => {
  const hashesWith = (inRule: string, inLimit: string) => {
    const { version, limits } = parsePolicy(
      "p",
      `rules: [{ tool: t, when: args.n > 1, decision: ask, approvers: a, quorum: 2, ${inRule} }]
limits: [{ tool: t, per: args.to, max: 5, window: 1h, ${inLimit} }]`,
    );
    return [version, limits[0].identity];
  };
  // Journals and limit buckets that are already stored hold these two.
  const [version, identity] = ["f524241806cf1808", "7980b80440beaef4b499b90c3792b5b2"];
  expect(hashesWith("", "")).toEqual([version, identity]);
  expect(hashesWith("cumulative: false, membersOnly: false", "membersOnly: false")).toEqual([version, identity]);
  const another = expect.not.stringContaining(version);
  expect(hashesWith("cumulative: true", "")).toEqual([another, identity]);
  expect(hashesWith("", "approvers: risk, quorum: 2, membersOnly: true")).toEqual([another, identity]);
});

test.each([
  "",
  " \n\t\n",
  "# rules:\n#   - { tool: t, decision: deny }\n",
  "--- # policy\n...\n",
  "\u00a0\n",
  "rules:\nlimits:\n",
  "~",
])("the empty file %j starts with a warning, and replaces no policy", (text) => {
  const [empty, inForce] = [parsePolicy("p", text), parsePolicy("p", "rules: [{ tool: t, decision: deny }]")];
  const warning = { remedy: expect.stringContaining("`rules: []`") };
  expect(choosePolicy(empty)).toMatchObject({ policy: { rules: [] }, warning });
  expect(choosePolicy(empty, inForce)).toMatchObject({ policy: { version: inForce.version }, warning });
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
