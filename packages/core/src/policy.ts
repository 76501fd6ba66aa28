import {
  type Charge,
  clip,
  digest,
  type EffectClass,
  formatDuration,
  type Gate,
  type GrantTerms,
  type Json,
  type Meter,
  messageOf,
  type Need,
  type Origins,
  type ToolOpinion,
  type Trust,
  type Verdict,
  type VerdictKind,
} from "@rienda/protocol";
import { agentsHolding, type Subject } from "./call/subject.ts";
import type { Variables } from "./cel.ts";
import { matchesAny } from "./glob.ts";
import { withUnreadableMasks } from "./masks.ts";
import { unknownProvenance } from "./origins/provenance.ts";
import { plainSpelling } from "./spelling.ts";
import { DEFAULT_GATE, needsOf, stricter, together, toUnits } from "./verdict.ts";

export const PROVENANCE_VARIABLES = ["origins", "untrusted", "untrustedLinks", "exposed"] as const;
export const POLICY_VARIABLES = ["args", "facts", "metadata", "agent", "env", "now", ...PROVENANCE_VARIABLES] as const;

/** Everything that policy may look at to judge a call. */
export interface Case {
  tool: string;
  effect: EffectClass;
  opinion: ToolOpinion | null;
  args: Json;
  facts: Json;
  /** The true values, where `args` or `facts` have a secret masked. Without them, a condition that reads a mask fails. */
  unmasked?: { args?: Json; facts?: Json } | undefined;
  subject: Pick<Subject, "agents" | "metadata">;
  env: string;
  /** By the store's clock. */
  now: number;
  /** Needed only if the policy reads them. */
  origins?: Origins | undefined;
  trust?: Trust | undefined;
  /** For an undo: the needs that the approval of the original effect had to meet. */
  originalNeeds?: Need[] | undefined;
}

type Compiled<Result> = (variables: Variables) => Result;

interface Clause {
  /** The clause's `name`, or else its position in the file. */
  label: string;
  tool: string[];
  agent?: string[] | undefined;
  env?: string[] | undefined;
  when?: Compiled<boolean> | undefined;
  reason?: string | undefined;
  gate?: Gate | undefined;
}

export interface Rule extends Clause {
  decision: VerdictKind;
  /** A cumulative rule applies in addition to the first matching rule, and hides no later rule. */
  cumulative?: boolean | undefined;
  /** `same` has each expression by its source. */
  grant?: (Omit<GrantTerms, "same"> & { same: Record<string, Compiled<unknown>> }) | undefined;
}

export interface Limit extends Clause {
  /** Identifies what is counted. It omits `max`, so that changing `max` keeps what has been used. */
  identity: string;
  /** Like `identity`, but it survives a change to the window, and for a named limit a change to its scope. */
  lineage: string;
  per?: Compiled<unknown> | undefined;
  sum?: Compiled<unknown> | undefined;
  max: number;
  windowMs: number;
  decision: "ask" | "deny";
}

export interface Policy {
  version: string;
  rules: Rule[];
  limits: Limit[];
  readsProvenance?: boolean;
}

export const NO_POLICY: Policy = { version: "none", rules: [], limits: [] };

const OPINION_REASONS: Record<VerdictKind, string> = {
  allow: "The tool's own rule allows this call.",
  ask: "The tool's own rule asks for a person's decision.",
  deny: "The tool's own rule forbids this call.",
};

const RULE_VERBS: Record<VerdictKind, string> = {
  allow: "allows this call",
  ask: "asks for a person's decision",
  deny: "forbids this call",
};

const DEFAULT_REASONS: Record<EffectClass, string> = {
  read: "Reads run without approval.",
  idempotent: "The tool changes things, and no rule allows it to run alone.",
  irreversible: "The tool's effect is not safe to repeat, and no rule allows it to run alone.",
  unknown: "The tool does not declare its effect, and no rule allows it to run alone.",
};

const UNDO_REASON = "It takes back an effect, and no rule allows it to run alone.";

export interface Applied {
  verdict: Verdict;
  charges: Charge[];
  /** Set if an expression read `now`, so that the verdict holds only for that moment. */
  isTimed?: true;
}

/**
 * The verdict of the first matching rule, every cumulative one and the tool's own opinion, and what the call would use
 * of each limit. Limits are weighed later, in the commit. An expression that fails gives an error, never a verdict.
 */
export function applyPolicy(policy: Policy, given: Case): Applied | { error: string } {
  const { tool, effect, opinion, args, facts, subject, env, originalNeeds = [] } = given;
  const provenance = policy.readsProvenance ? provenanceVariablesOf(given) : {};
  const timing: Pick<Applied, "isTimed"> = {};
  let withoutMasks: Pick<Case, "args" | "facts"> | undefined;
  const guarded = (): Pick<Case, "args" | "facts"> => (withoutMasks ??= withUnreadableMasks({ args, facts }));
  // What `per` and `same` give is stored, so they read the masked values. Conditions and sums read the true ones.
  const variablesOf = (agent: string | null, values: "masked" | "true" = "masked"): Variables => ({
    get args() {
      return values === "masked" ? args : (given.unmasked?.args ?? guarded().args);
    },
    get facts() {
      return values === "masked" ? facts : (given.unmasked?.facts ?? guarded().facts);
    },
    metadata: subject.metadata,
    agent,
    env,
    ...provenance,
    get now() {
      timing.isTimed = true;
      return new Date(given.now);
    },
  });
  const acting = subject.agents.at(-1) ?? null;
  const agents = agentsHolding(subject);
  let current = "";
  const applies = (clause: Clause, agent: string | null): boolean => {
    current = clause.label;
    const isInScope =
      matchesAny(clause.tool, tool) &&
      (!clause.agent || (agent !== null && matchesAny(clause.agent, agent))) &&
      (!clause.env || matchesAny(clause.env, env));
    return isInScope && (clause.when?.(variablesOf(agent, "true")) ?? true);
  };
  const rulesFor = (agent: string | null): Rule[] => {
    const first = policy.rules.find((rule) => !rule.cumulative && applies(rule, agent));
    const matching = policy.rules.filter((rule) => rule === first || (rule.cumulative && applies(rule, agent)));
    if (agent === acting) return matching;
    // A sub-agent inherits the ask and deny rules that match an ancestor by name, and never an allow.
    return matching.filter((rule) => rule.decision !== "allow" && (rule.agent || !applies(rule, acting)));
  };
  const chargesOf = (limit: Limit): Charge[] => {
    const all = agents.flatMap((agent) =>
      applies(limit, agent) ? chargeOf(limit, variablesOf(agent), variablesOf(agent, "true")) : [],
    );
    return [...new Map(all.map((charge) => [charge.bucket, charge])).values()];
  };
  // A grant meets its own rule's need and no other, so it is of no use where the tool's own `approval` asks too.
  const withTerms = (rule: Rule): Rule => {
    if (!rule.grant || opinion?.decision === "ask") return rule;
    current = rule.label;
    const variables = variablesOf(acting);
    const same = Object.entries(rule.grant.same).map(([source, read]) => [source, sameValueOf(read(variables))]);
    return {
      ...rule,
      gate: { ...(rule.gate ?? DEFAULT_GATE), grant: { ...rule.grant, same: Object.fromEntries(same) } },
    };
  };
  try {
    const matched = new Set(agents.flatMap(rulesFor));
    const counting = policy.rules.filter((rule) => matched.has(rule));
    const rules = counting.some(({ decision }) => decision === "deny") ? counting : counting.map(withTerms);
    const charges = policy.limits.flatMap(chargesOf);
    const policyVersion = policy.version;
    const ofRule = rules.length > 0 ? verdictOf(rules, policyVersion) : undefined;
    const ofTool = opinion && {
      decision: opinion.decision,
      reason: opinion.reason ?? OPINION_REASONS[opinion.decision],
      rule: "approval",
      policyVersion,
    };
    const byDefault: Verdict = {
      decision: effect === "read" ? "allow" : "ask",
      reason: given.originalNeeds ? UNDO_REASON : DEFAULT_REASONS[effect],
      rule: "default",
      policyVersion,
    };
    const verdict = ofRule && ofTool ? stricter(ofRule, ofTool) : (ofRule ?? ofTool ?? byDefault);
    if (verdict.decision !== "ask" || originalNeeds.length === 0) return { verdict, charges, ...timing };
    // An undo needs the original's approvers too, so that one person cannot reverse what took two to approve.
    // A grant for the original does not cover taking it back.
    const inherited = originalNeeds.map(({ grant: _terms, metBy: _grant, ...need }) => need);
    return { verdict: { ...verdict, needs: [...(ofRule ? needsOf(verdict) : []), ...inherited] }, charges, ...timing };
  } catch (error) {
    const failed = `The policy's ${current} could not be evaluated`;
    if (!given.unmasked) return { error: `${failed}: ${clip(messageOf(error), 300)}` };
    // The error may quote a secret, and the same error on the masked values cannot.
    const onMasked = applyPolicy(policy, { ...given, unmasked: undefined });
    return "error" in onMasked ? onMasked : { error: `${failed}.` };
  }
}

/** A call that an earlier release parked has no record of trust, so nothing in it is trusted. */
function provenanceVariablesOf({ args, origins = {}, trust = unknownProvenance(args).trust }: Case): Variables {
  // A list or an object is untrusted if anything in it is. Otherwise `"to" in untrusted` would miss `to.0`.
  const enclosing = (path: string): string[] => path.split(".").map((_, at, names) => names.slice(0, at + 1).join("."));
  const { untrusted, untrustedLinks, exposed } = trust;
  return { origins, untrusted: [...new Set(untrusted.flatMap(enclosing))], untrustedLinks, exposed };
}

function verdictOf(rules: Rule[], policyVersion: string): Verdict {
  const verdicts = rules.map(({ decision, reason, label, gate }): Verdict => {
    const standard = `The rule "${label}" ${RULE_VERBS[decision]}.`;
    return { decision, reason: reason ?? standard, rule: label, policyVersion, ...(gate && { gate }) };
  });
  const verdict = verdicts.reduce(together);
  if (!verdict.needs) return verdict;
  const reasons = verdicts.flatMap(({ decision, reason }) => (decision === "ask" ? reason : []));
  return { ...verdict, reason: [...new Set(reasons)].join(" ") };
}

function sameValueOf(value: unknown): Json {
  if (Array.isArray(value)) return value.map(sameValueOf);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  throw new Error("`same` gave something other than text, a number, true, false, null or a list of those.");
}

function chargeOf(limit: Limit, masked: Variables, unmasked: Variables): Charge {
  const per = limit.per ? limit.per(masked) : "";
  if (!["string", "number", "bigint"].includes(typeof per)) throw new Error("`per` gave neither text nor a number.");
  const sum = limit.sum ? limit.sum(unmasked) : 1;
  const amount = typeof sum === "number" || typeof sum === "bigint" ? Number(sum) : Number.NaN;
  // A negative amount would reduce what the limit has used.
  if (!(amount >= 0 && Number.isFinite(toUnits(amount))))
    throw new Error("`sum` gave something other than a number of 0 or more.");
  const { label: rule, max, windowMs, decision, gate } = limit;
  const reason =
    limit.reason ?? `It would pass the limit of ${max}${limit.sum ? "" : " calls"} in ${formatDuration(windowMs)}.`;
  const [given, plain] = [String(per), plainSpelling(String(per))];
  const meter: Meter = {
    bucket: digest([limit.identity, plain]),
    windowMs,
    carried: { bucket: digest([limit.lineage, plain]), windowMs },
    ...(given !== plain && { formerBucket: digest([limit.identity, given]) }),
  };
  return { ...meter, amount, max, decision, reason, rule, ...(gate && { gate }) };
}
