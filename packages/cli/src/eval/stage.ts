import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Policy, STAND_IN_MODEL } from "@rienda/core";
import type { TurnSettings } from "@rienda/engine/turn";
import { readSettings, turnSettingsSchema } from "@rienda/host";
import { Models, Prices } from "@rienda/models";
import {
  type EvalCase,
  invalidProject,
  lintEval,
  loadPolicy,
  policyEnvOf,
  readAgents,
  readConfig,
  readEnvironment,
  teamOf,
} from "@rienda/project";
import type { Agent } from "@rienda/protocol";
import { Toolbox } from "@rienda/runner";
import { freePort } from "@rienda/runner/free-port";
import { STATE_FOLDER } from "../dev/registry.ts";
import { defaultModelOf, standInProgram, standInVariables } from "../dev/stand-in.ts";
import { Supervised } from "../dev/supervised.ts";

/** The project as the services would load it, shared by every run. */
export interface Stage {
  project: string;
  agents: ReadonlyMap<string, Agent>;
  teamOf(agent: Agent): Agent[];
  toolbox: Toolbox;
  policy: Policy;
  /** The name that policy rules see as `env`. */
  env: string;
  settings: TurnSettings & { RIENDA_MODEL_TIMEOUT_MS: number };
  models: Models;
  prices: Prices;
}

/** Throws if anything that the cases need is broken, so that no money is spent on a result that means nothing. */
export async function setStage(project: string, cases: EvalCase[], resources: AsyncDisposableStack): Promise<Stage> {
  const variables = readEnvironment(project, process.env);
  const [config, policy, { agents, errors }] = [
    readConfig(project, variables),
    loadPolicy(project),
    readAgents(project),
  ];
  if (Array.isArray(policy)) throw invalidProject(policy);
  const [toolbox, standIn] = await Promise.all([
    Toolbox.load({ project, env: variables, config, serves: () => true }).then((loaded) => resources.use(loaded)),
    defaultModelOf(project) === STAND_IN_MODEL ? serveStandIn(project, resources) : {},
  ]);
  const missing = cases.flatMap((evalCase) => {
    const { agent } = agents.get(evalCase.agent) ?? {};
    return [
      ...lintEval(evalCase, [...agents.keys()], toolbox.listings),
      ...(agent ? teamOf(agent, { agents }).errors : []),
    ];
  });
  // What failed to load is the likely cause of what is missing.
  if (missing.length > 0) throw invalidProject([...errors, ...toolbox.errors, ...missing]);

  const env = { ...variables, ...standIn };
  return {
    agents: new Map([...agents].map(([name, { agent }]) => [name, agent])),
    project,
    teamOf: (agent) => teamOf(agent, { agents }).team,
    toolbox,
    policy,
    env: policyEnvOf(variables),
    settings: readSettings(turnSettingsSchema, env),
    models: new Models(env, project),
    prices: new Prices(config.prices),
  };
}

async function serveStandIn(project: string, resources: AsyncDisposableStack): Promise<Record<string, string>> {
  const [port, logs] = [await freePort(), join(project, STATE_FOLDER, "logs")];
  mkdirSync(logs, { recursive: true, mode: 0o700 });
  const place = { command: process.execPath, cwd: project, logFile: join(logs, "stand-in.log"), onCrash: () => {} };
  await resources.use(new Supervised({ ...standInProgram(project, port), ...place })).ready;
  return standInVariables(port);
}
