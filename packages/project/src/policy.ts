import { join } from "node:path";
import {
  DEFAULT_GATE,
  digest,
  type Finding,
  type Limit,
  matchesGlob,
  NO_POLICY,
  POLICY_VARIABLES,
  type Policy,
  RULINGS,
  type Rule,
} from "@rienda/core";
import { compileCondition, compileExpression } from "@rienda/core/cel";
import { durationSchema } from "@rienda/core/schemas";
import { z } from "zod";
import { compiles, listOf, namesSchema } from "./fields.ts";
import { suggestion } from "./nearest.ts";
import { misnamed, readTextFile } from "./text-file.ts";
import { type Path, parseYaml } from "./yaml-file.ts";

export const POLICY_FILE = "policy.yaml";

const someNames = namesSchema.pipe(z.array(z.string()).min(1, "expected at least one name"));
const expression = z
  .preprocess(
    (value) => (typeof value === "boolean" || typeof value === "number" ? String(value) : value),
    z.string().trim(),
  )
  .superRefine(
    compiles((source) => compileExpression(source, POLICY_VARIABLES), `Write CEL over ${POLICY_VARIABLES.join(", ")}.`),
  )
  .meta({ type: ["string", "number", "boolean"], description: `CEL over ${POLICY_VARIABLES.join(", ")}.` });

const clause = {
  name: z
    .string()
    .regex(/^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,63}$/u, "expected up to 64 letters, digits, spaces, dots, - and _")
    .optional(),
  tool: someNames.describe("Names or globs."),
  agent: someNames.optional(),
  env: someNames.optional(),
  when: expression.optional(),
  reason: z.string().trim().min(1).optional(),
};

const ruleSchema = z
  .strictObject({
    ...clause,
    decision: z.enum(RULINGS),
    approvers: someNames.optional().describe("Groups. By default, any approver."),
    quorum: z.int().min(1).optional(),
    expiresAfter: durationSchema.optional(),
    escalate: z.strictObject({ after: durationSchema, to: someNames }).optional(),
  })
  .superRefine((rule, context) => {
    const key = (["approvers", "quorum", "expiresAfter", "escalate"] as const).find((name) => rule[name] !== undefined);
    if (key && rule.decision !== "ask")
      context.addIssue({
        code: "custom",
        path: [key],
        message: "it has no effect unless the decision is ask. Remove it, or ask.",
      });
    if (rule.escalate && rule.expiresAfter && rule.escalate.after >= rule.expiresAfter) {
      context.addIssue({
        code: "custom",
        path: ["escalate"],
        message: "the approval would expire first. Escalate sooner.",
      });
    }
  });

const limitSchema = z.strictObject({
  ...clause,
  per: expression.optional(),
  sum: expression.optional(),
  max: z.number().min(0).max(1e9),
  window: durationSchema,
  decision: z.enum(["ask", "deny"]).default("ask"),
});

export const policySchema = z.strictObject({
  rules: listOf(ruleSchema.meta({ required: ["tool", "decision"] })).describe("The first that matches counts."),
  limits: listOf(limitSchema.meta({ required: ["tool", "max", "window"] })).describe(
    "Across tasks, in a rolling window.",
  ),
});

export interface PolicyFile extends Policy {
  lineOf(path: Path): number;
}

export function parsePolicy(file: string, text: string): PolicyFile | Finding[] {
  const parsed = parseYaml({ file, text }, policySchema);
  if (parsed.errors) return parsed.errors;
  const condition = (source: string | undefined): Rule["when"] =>
    source === undefined ? undefined : compileCondition(source, POLICY_VARIABLES);
  const value = (source: string | undefined): Limit["per"] =>
    source === undefined ? undefined : compileExpression(source, POLICY_VARIABLES);

  const rules = parsed.value.rules.map(
    ({ name, when, approvers, quorum, expiresAfter, escalate, ...rest }, index): Rule => {
      const gate = {
        approvers: approvers ?? [],
        quorum: quorum ?? 1,
        expiresAfterMs: expiresAfter ?? null,
        escalate: escalate ? { afterMs: escalate.after, to: escalate.to } : null,
      };
      return {
        ...rest,
        label: name ?? `rules[${index}]`,
        when: condition(when),
        gate: digest(gate) === digest(DEFAULT_GATE) ? undefined : gate,
      };
    },
  );
  const limits = parsed.value.limits.map(({ name, when, per, sum, window, ...rest }, index): Limit => {
    const identity = digest([rest.tool, rest.agent, rest.env, when, per, sum, window]);
    return {
      ...rest,
      label: name ?? `limits[${index}]`,
      identity,
      when: condition(when),
      per: value(per),
      sum: value(sum),
      windowMs: window,
    };
  });
  return { version: digest(parsed.value).slice(0, 16), rules, limits, lineOf: parsed.lineOf };
}

export function loadPolicy(project: string): PolicyFile | Finding[] {
  const text = readTextFile(join(project, POLICY_FILE));
  if (text !== undefined) return parsePolicy(POLICY_FILE, text);
  return misnamed(project, POLICY_FILE) ?? { ...NO_POLICY, lineOf: () => 1 };
}

/** A clause that names no tool or agent of the project guards nothing. */
export function lintPolicy(policy: PolicyFile, names: Record<"tool" | "agent", string[]>): Finding[] {
  return (["rules", "limits"] as const).flatMap((list) =>
    policy[list].flatMap((clause, index) =>
      (["tool", "agent"] as const).flatMap((key) =>
        (clause[key] ?? [])
          .filter((pattern) => !names[key].some((name) => matchesGlob(pattern, name)))
          .map((pattern) => ({
            file: POLICY_FILE,
            line: policy.lineOf([list, index, key]),
            message: `"${pattern}" matches no ${key}, so ${clause.label} does not apply.`,
            remedy: suggestion(pattern, names[key]),
          })),
      ),
    ),
  );
}
