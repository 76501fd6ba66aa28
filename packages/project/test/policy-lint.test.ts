import { describeFinding } from "@rienda/protocol";
import { Folder } from "@rienda/testing";
import { expect, test } from "vitest";
import { lintPolicy, misspeltEnvs, parseConfig, parsePolicy, policyNames, unsetEnvs } from "../src/index.ts";

const NAMES = { tool: ["pay", "payroll", "issueRefund", "crm__*"], agent: ["clerk", "support"] };

const warningsOf = (text: string) => lintPolicy(parsePolicy("policy.yaml", text), NAMES).map(describeFinding);

/** Each rule is its decision and any other keys; by default it is about `pay`. */
function rules(...written: string[]): string {
  const lines = written.map((rule) => `  - { decision: ${rule}${rule.includes("tool:") ? "" : ", tool: pay"} }`);
  return ["rules:", ...lines].join("\n");
}

test.each([
  ["ask, when: facts.moved, approvers: security", "ask, when: args.n > 5000, quorum: 2", "needs 2 people"],
  ["ask, when: facts.moved, approvers: security", "ask, approvers: finance", "needs finance"],
  ["ask, approvers: [finance, sales]", "ask, when: facts.moved, approvers: finance", "needs finance"],
  ["ask", "ask, when: facts.moved, approvers: finance", "needs finance"],
  ["ask", "ask, when: facts.moved, membersOnly: true", "is for members only"],
  ["ask, when: args.n > 300", "deny, when: args.n > 1000", "denies"],
  ["allow, when: facts.trusted", "ask, when: args.n > 1000", "asks"],
  ["allow, when: args.n <= 100", "deny, when: args.n >= 100", "denies"],
  ["allow, when: args.n < 100 || facts.trusted", "deny, when: args.n > 100", "denies"],
  ["allow, when: args.n < 100", "deny, when: facts.n > 100", "denies"],
  ["allow", "deny", "denies"],
  ["allow, tool: '*', when: facts.trusted", "deny", "denies"],
  ["allow, tool: 'crm__get*'", "deny, tool: 'crm__*Secret'", "denies"],
  ["allow, env: 'prod*'", "deny, env: '*-eu'", "denies"],
  ["allow, agent: clerk", "deny, when: facts.moved", "denies"],
])("[%s] can hide [%s], which %s", (first, later, excess) => {
  expect(warningsOf(rules(first, later))).toEqual([
    expect.stringMatching(
      new RegExp(`^policy.yaml:2: "rules\\[0]" can hide.*"rules\\[1]" \\(${excess}\\).*cumulative: true`),
    ),
  ]);
  expect(warningsOf(rules(first, `${later}, cumulative: true`))).toEqual([]);
  expect(warningsOf(rules(`${first}, cumulative: true`, later))).toEqual([]);
  expect(warningsOf(rules(`${first}, cumulative: false`, later))).toEqual([]);
});

test.each([
  ["deny, when: args.n > 1000", "ask, quorum: 2"],
  ["ask, when: facts.moved, approvers: finance, quorum: 2", "ask, approvers: [finance, sales]"],
  ["ask, when: facts.moved", "allow"],
  ["allow", "deny, tool: payroll"],
  ["allow, tool: 'pay*'", "deny, tool: '*Refund'"],
  ["allow, tool: 'crm__get*'", "deny, tool: 'crm__delete*'"],
  ["allow, agent: clerk", "deny, agent: 's*'"],
  ["allow, env: 'dev*'", "deny, env: [production, 'stag*']"],
  ["allow, when: facts.exists && args.n <= 100", "deny, when: facts.exists && 100.0 < args.n"],
  ["allow, when: args.to == 'a'", "deny, when: args.to=='b'"],
  ["allow, when: args.to == 'a'", "deny, when: args.to != 'a'"],
  ["allow, when: has(facts.ok)", "deny, when: '!has(facts.ok)'"],
  ["allow, when: args.n < 50", "ask, approvers: finance"],
  ["ask", "deny, tool: '*'"],
])("[%s] above [%s] is no cause for a warning", (first, later) => {
  expect(warningsOf(rules(first, later))).toEqual([]);
});

test("a policy may name what is broken or in another pool", () => {
  using project = new Folder({
    "rienda.yaml": "mcp: { listed: { command: x }, elsewhere: { command: x, pool: other } }",
    "tools/broken.ts": "export default {",
    "tools/twin.ts": "",
    "tools/twin.js": "",
    "agents/clerk.md": "---\nbroken",
  });
  const names = policyNames(project.path, parseConfig(project.path, {}), ["listed__get"]);
  const text = rules("deny, agent: [clerk, clark], tool: [broken, twin, elsewhere__drop, listed__get, listed__drop]");
  expect(lintPolicy(parsePolicy("p", text), names, []).map(({ message }) => message)).toEqual([
    expect.stringContaining('"listed__drop" matches no tool'),
    expect.stringContaining('"clark" matches no agent'),
  ]);
});

test.each([
  { RIENDA_ENV: "staging", clause: "deny, env: stagng", found: "misspelt" },
  { RIENDA_ENV: "staging", clause: "deny, env: stage", found: "misspelt" },
  { RIENDA_ENV: "production", clause: "deny, env: [prod, production]", found: "nothing" },
  { RIENDA_ENV: "production", clause: "deny, env: [prod, 'prod*']", found: "nothing" },
  { RIENDA_ENV: "", clause: `deny, when: 'env in ["prod", "production"]'`, found: "nothing" },
  { RIENDA_ENV: "eu", clause: "deny, env: EU", found: "misspelt" },
  { RIENDA_ENV: "", clause: `allow, when: '!(env in ["prd", "test"])'`, found: "misspelt" },
  { RIENDA_ENV: "", clause: "deny, env: live", found: "unset" },
  { RIENDA_ENV: "", clause: "deny, env: [staging, production, 'prod*']", found: "nothing" },
  { RIENDA_ENV: "", clause: "allow, env: prod", found: "nothing" },
  { RIENDA_ENV: "", clause: `deny, when: 'args.env == "prod"'`, found: "nothing" },
  { RIENDA_ENV: "production", clause: "deny, env: [live, production-eu, preproduction]", found: "nothing" },
  { RIENDA_ENV: "prod-eu", clause: "deny, env: [prod-us, production]", found: "nothing" },
  { RIENDA_ENV: "staging2", clause: "deny, env: [staging, staging1]", found: "nothing" },
])("with RIENDA_ENV $RIENDA_ENV, $clause is found $found", ({ clause, found, ...variables }) => {
  const policy = parsePolicy("policy.yaml", rules(clause));
  const findings = [
    ...misspeltEnvs(policy, variables).map(() => "misspelt"),
    ...unsetEnvs(policy, variables).map(() => "unset"),
  ];
  expect(findings.join() || "nothing").toBe(found);
});
