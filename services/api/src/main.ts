import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { untilAnswered } from "@rienda/engine";
import { recountQuotas } from "@rienda/engine/store/recount";
import {
  listen,
  readSettings,
  type Service,
  type ServiceContext,
  type ServiceDefinition,
  SettingsGuard,
  startDuty,
} from "@rienda/host";
import { Prices } from "@rienda/models";
import {
  invalidProject,
  lintTriggers,
  quotasOf,
  readAgents,
  readConfig,
  resolveOidc,
  resolveReceivers,
  resolveTriggers,
} from "@rienda/project";
import { describeFinding } from "@rienda/protocol";
import { createApp } from "./app.ts";
import type { Api } from "./context.ts";
import { OpenRequests } from "./inbox/open-requests.ts";
import { settingsSchema } from "./settings.ts";
import { adoptSigningKey, ledgerLogDuty, workerKeyOf } from "./signing.ts";
import { scheduler } from "./triggers/scheduler.ts";

export function define(): ServiceDefinition {
  return { name: "api", whenAway: "fail", create };
}

async function create(context: ServiceContext): Promise<Service> {
  const { store, log, resources } = context;
  const settings = readSettings(settingsSchema, context.env);
  const guard = new SettingsGuard(store);
  const stopping = new AbortController();
  const api: Api = {
    store,
    openRequests: new OpenRequests(store),
    log,
    settings,
    env: context.env,
    readEnv: context.readEnv,
    project: await readProject(context),
    isReady: context.isReady,
    stopping: stopping.signal,
    watchers: new Set(),
  };

  // Longer than the idle time-out of common proxies, so that it is never this side that closes a connection in use.
  const server = createServer({ keepAliveTimeout: 65_000 }, getRequestListener(createApp(api).fetch));
  const { HOST: host } = context.settings;
  const port = await listen(server, host, settings.PORT, "PORT");
  log.info({ host, port }, "Listening.");
  resources.defer(() => {
    stopping.abort();
    for (const wake of api.watchers) wake();
    return drain(server);
  });
  const publishQuotas = (): Promise<void> =>
    untilAnswered(store, async () => {
      await recountQuotas(store, api.project.quotas);
      await store.controls.setQuotas(api.project.quotas);
    });
  return {
    async start() {
      await guard.accept(api.project.config);
      await untilAnswered(store, () => adoptSigningKey(api));
      resources.use(store.workerKey.answer(() => workerKeyOf(api)));
      await publishQuotas();
      resources.use(startDuty(scheduler(api), log));
      resources.use(startDuty(ledgerLogDuty(api), log));
    },
    async reload() {
      const fresh = await readProject(context);
      await guard.accept(fresh.config);
      api.project = fresh;
      await publishQuotas();
    },
  };
}

async function readProject({ project, readEnv, log }: ServiceContext): Promise<Api["project"]> {
  const env = readEnv();
  const config = readConfig(project, env);
  const { slack, errors } = resolveReceivers({ ...config, webhooks: [], email: undefined }, env);
  const { oidc, errors: oidcErrors } = resolveOidc(config, env);
  const { triggers, errors: triggerErrors } = resolveTriggers(config, env);
  const faults = [...errors, ...oidcErrors, ...triggerErrors];
  if (faults.length > 0) throw invalidProject(faults);
  // Its libraries are loaded only for projects that use them.
  const issuer = oidc && new (await import("./access/issuer.ts")).Issuer(oidc);
  const agents = readAgents(project);
  for (const error of agents.errors) log.error({ reason: describeFinding(error) }, "An agent was not loaded.");
  for (const error of lintTriggers(config, triggers, agents))
    log.error({ reason: describeFinding(error) }, "A trigger cannot start its tasks.");
  return {
    ...agents,
    folder: project,
    config,
    prices: new Prices(config.prices),
    slack,
    issuer,
    quotas: quotasOf(config),
    triggers,
  };
}

/** Requests under way are answered; each connection is closed as soon as it is idle. */
async function drain(server: Server): Promise<void> {
  using _closer = setInterval(() => server.closeIdleConnections(), 20);
  await new Promise((resolve) => server.close(resolve));
}
