import { judgedNamesOf, NO_POLICY } from "@rienda/core";
import { missingLibraries } from "@rienda/models/libraries";
import type { Environment, Trigger } from "@rienda/project";
import {
  absenceOf,
  idleGuards,
  lintAgent,
  lintDurations,
  lintEnvFile,
  lintEval,
  lintEventIds,
  lintPolicy,
  lintSafeguards,
  lintTriggers,
  loadPolicy,
  misspeltEnvs,
  parseConfig,
  policyNames,
  readAgents,
  readEnvironment,
  readEvals,
  resolveOidc,
  resolveReceivers,
  resolveTriggers,
  teamOf,
  unsetEnvs,
} from "@rienda/project";
import type { AgentFile } from "@rienda/project/agents";
import { counted, describeFinding, type Finding, iso } from "@rienda/protocol";
import { Toolbox } from "@rienda/runner";
import { projectFolder } from "../project-folder.ts";
import { type JsonOption, show } from "../terminal/listing.ts";
import { inline, paint } from "../terminal/text.ts";

interface Checked {
  agents: string[];
  tools: string[];
  schedules?: { name: string; timeZone: string; next: string[]; local: string[] }[];
  errors: Finding[];
  warnings: Finding[];
}

const TIMES_SHOWN = 3;

function nextTimesOf({ name, schedule, timeZone = "UTC" }: Trigger): NonNullable<Checked["schedules"]> {
  if (!schedule) return [];
  const times: number[] = [];
  for (let next = schedule.after(Date.now()); next && times.length < TIMES_SHOWN; next = schedule.after(next))
    times.push(next);
  return [{ name, timeZone, next: times.map(iso), local: times.map((time) => schedule.local(time)) }];
}

function lintLibraries({ file, agent, lineOf }: AgentFile, env: Environment, project: string): Finding[] {
  const models = { model: [agent.model ?? env.RIENDA_MODEL ?? ""], fallback: agent.fallback };
  return Object.entries(models).flatMap(([key, names]) =>
    names.flatMap((name) => {
      const missing = missingLibraries(name, env, project);
      return missing ? [{ file, line: lineOf([key]), message: missing.message, remedy: missing.remedy }] : [];
    }),
  );
}

/** Loads the project as the services would, tools included. It calls no tool and no model. */
async function inspect(project: string): Promise<Checked> {
  const env = readEnvironment(project, process.env);
  const { agents, errors: agentErrors, remains = [] } = readAgents(project);
  const config = parseConfig(project, env);
  const policy = loadPolicy(project);
  const policyErrors = Array.isArray(policy) ? policy : [];
  if (Array.isArray(config))
    return {
      agents: [...agents.keys()],
      tools: [],
      errors: [...config, ...policyErrors, ...agentErrors],
      warnings: [],
    };

  using toolbox = await Toolbox.load({ project, env, config, serves: () => true });
  const tools = toolbox.listings.map(({ name }) => name);
  const lint = (agent: AgentFile): ReturnType<typeof lintAgent> => lintAgent(agent, toolbox.listings, toolbox.errors);
  const linted = [...agents.values()].map(lint);
  const { triggers, errors: triggerErrors } = resolveTriggers(config, env);
  const ofTeams = [...agents.values()].flatMap(({ file, agent }) =>
    teamOf(agent, { agents }).errors.filter((error) => error.file === file),
  );
  const goodPolicy = Array.isArray(policy) ? undefined : policy;
  const unguarded = toolbox.listings.flatMap((listing) => {
    const safeguards = toolbox.get(listing.name)?.safeguards;
    return safeguards ? lintSafeguards(listing, safeguards, goodPolicy ?? NO_POLICY) : [];
  });
  const idle = goodPolicy ? idleGuards(goodPolicy, project, config) : [];
  // Without RIENDA_ENV, the check cannot know which environment a worker will be given.
  const ofEnvs = goodPolicy ? [...misspeltEnvs(goodPolicy, env), ...unsetEnvs(goodPolicy, env)] : [];
  const isNoError = (warning: Finding): boolean => !idle.some(({ message }) => message === warning.message);
  const evals = readEvals(project);
  return {
    agents: [...agents.keys()],
    tools,
    ...(triggers.size > 0 && { schedules: [...triggers.values()].flatMap(nextTimesOf) }),
    errors: [
      ...policyErrors,
      ...idle,
      ...(env.RIENDA_ENV ? ofEnvs : []),
      ...triggerErrors,
      ...lintTriggers(config, triggers, { agents }),
      ...ofTeams,
      ...[...agents.values()].flatMap((agent) => lintLibraries(agent, env, project)),
      ...resolveReceivers(config, env).errors,
      ...resolveOidc(config, env).errors,
      ...agentErrors,
      ...remains.flatMap((agent) => lint(agent).errors),
      ...toolbox.errors,
      ...linted.flatMap(({ errors }) => errors),
      ...evals.errors,
      ...evals.cases.flatMap((evalCase) => lintEval(evalCase, [...agents.keys()], toolbox.listings)),
    ],
    warnings: [
      ...linted.flatMap(({ warnings }) => warnings),
      ...toolbox.warnings,
      ...unguarded,
      ...(env.RIENDA_ENV ? [] : ofEnvs),
      ...lintEventIds(config, triggers),
      ...(config.presence === "empty" ? [absenceOf(config, "so no setting applies")] : []),
      ...lintDurations(config, goodPolicy),
      ...lintEnvFile(project),
      ...(Array.isArray(policy)
        ? []
        : lintPolicy(policy, policyNames(project, config, toolbox.listings.flatMap(judgedNamesOf)))),
    ].filter(isNoError),
  };
}

export async function check(dir: string, options: JsonOption): Promise<void> {
  const checked = await inspect(projectFolder(dir));
  show(checked, options, ({ agents, tools, schedules = [], errors, warnings }) => [
    ...schedules.map(({ name, timeZone, local }) => inline(`${name} next runs at ${local.join(", ")} (${timeZone}).`)),
    ...errors.map((finding) => `${paint("red", "error")}    ${inline(describeFinding(finding))}`),
    ...warnings.map((finding) => `${paint("yellow", "warning")}  ${inline(describeFinding(finding))}`),
    `${counted(agents.length, "agent")} and ${counted(tools.length, "tool")} loaded: ${counted(errors.length, "error")}, ${counted(warnings.length, "warning")}.`,
  ]);
  process.exitCode = checked.errors.length > 0 ? 1 : 0;
}
