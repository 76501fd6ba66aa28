import { isGlob, matchesAny } from "@rienda/core";
import { textsComparedWith } from "@rienda/core/comparisons";
import type { Finding } from "@rienda/protocol";
import { isMisspelling } from "./nearest.ts";
import { POLICY_FILE, type PolicyFile } from "./policy.ts";

// A clause for another environment is normal, so a wrong name would switch it off in silence.

const DEFAULT_ENV = "production";
/** With their short forms. */
const USUAL_ENVS = new Map([
  [DEFAULT_ENV, ["prod", "prd"]],
  ["staging", ["stage", "stg"]],
  ["development", ["dev"]],
  ["test", []],
]);

type Variables = { RIENDA_ENV?: string | undefined };

/** The name that the policy sees as `env`. */
export function policyEnvOf({ RIENDA_ENV }: Variables): string {
  return RIENDA_ENV || DEFAULT_ENV;
}

/**
 * The names and globs on which it depends whether a call is stopped, except in a list that also has the environment `current`. A
 * condition counts in any clause, since it may be negated.
 */
function namedEnvs(policy: PolicyFile, current: string): { name: string; label: string; line: number }[] {
  return (["rules", "limits"] as const).flatMap((list) =>
    policy[list].flatMap(({ label, decision, env = [] }, index) => {
      const when = policy.written[list][index]?.when;
      const names = { env: decision === "allow" ? [] : env, when: when ? textsComparedWith("env", when) : [] };
      return Object.entries(names)
        .filter(([, all]) => !matchesAny(all, current))
        .flatMap(([key, all]) => all.map((name) => ({ name, label, line: policy.lineOf([list, index, key]) })));
    }),
  );
}

/** `production-eu` and `staging2` are environments of their own. */
function isMeantAs(usual: string, name: string): boolean {
  if (name.split(/[^a-z]+/).includes(usual)) return name === usual;
  return USUAL_ENVS.get(usual)?.includes(name.toLowerCase()) || isMisspelling(name, usual);
}

function isMixedUp(name: string, env: string): boolean {
  const isAlike = (usual: string): boolean => isMeantAs(usual, name) && isMeantAs(usual, env);
  return name !== env && (name.toLowerCase() === env.toLowerCase() || USUAL_ENVS.keys().some(isAlike));
}

/** The clauses that name this environment in another spelling. */
export function misspeltEnvs(policy: PolicyFile, variables: Variables): Finding[] {
  const env = policyEnvOf(variables);
  return namedEnvs(policy, env)
    .filter(({ name }) => !isGlob(name) && isMixedUp(name, env))
    .map(({ name, label, line }) => ({
      file: POLICY_FILE,
      line,
      message: `${label} names the environment "${name}", but RIENDA_ENV is "${env}"${variables.RIENDA_ENV ? "" : " by default"}.`,
      remedy: "Spell both in the same way. If they are two environments, give one a name that is less alike.",
    }));
}

function isUsual(pattern: string): boolean {
  return USUAL_ENVS.keys().some((usual) => matchesAny([pattern], usual));
}

/** Names of the project's own choosing suggest that RIENDA_ENV was meant to be set. */
export function unsetEnvs(policy: PolicyFile, { RIENDA_ENV }: Variables): Finding[] {
  if (RIENDA_ENV) return [];
  return namedEnvs(policy, DEFAULT_ENV)
    .filter(({ name }) => !isUsual(name) && !isMixedUp(name, DEFAULT_ENV))
    .map(({ name, label, line }) => ({
      file: POLICY_FILE,
      line,
      message: `${label} names the environment "${name}", but RIENDA_ENV is not set, so this one is "${DEFAULT_ENV}".`,
      remedy: `Set RIENDA_ENV wherever a tool worker runs, even if it is "${DEFAULT_ENV}".`,
    }));
}

/** The clauses that would stop applying, because this worker lacks the RIENDA_ENV that the store's last one had. */
export function forgottenEnv(policy: PolicyFile, { RIENDA_ENV }: Variables, earlier: string | undefined): Finding[] {
  if (RIENDA_ENV || earlier === undefined) return [];
  return namedEnvs(policy, DEFAULT_ENV)
    .filter(({ name }) => matchesAny([name], earlier))
    .map(({ label, line }) => ({
      file: POLICY_FILE,
      line,
      message: `${label} names the environment "${earlier}", in which this store has been used, but RIENDA_ENV is not set.`,
      remedy: `Set RIENDA_ENV to "${earlier}", or to "${DEFAULT_ENV}" if the environment has changed.`,
    }));
}
