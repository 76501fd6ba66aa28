import { statSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { mintToken } from "@rienda/core";
import { HandOffs } from "@rienda/engine";
import type { Adapter, WhenAway } from "@rienda/engine/ports";
import { SYSTEM_CLOCK } from "@rienda/engine/ports";
import { compilePolicy, type Environment, readEnvironment } from "@rienda/project";
import { messageOf, RiendaError } from "@rienda/protocol";
import { ServiceStore } from "@rienda/records";
import {
  createLogger,
  type LogDestination,
  type Logger,
  logTransitions,
  startTelemetry,
  type Telemetry,
} from "@rienda/telemetry";
import { adapterFor } from "./adapter.ts";
import { startDuty } from "./duty.ts";
import { keepHistory } from "./keep-history.ts";
import { type CommonSettings, commonSettingsSchema, readSettings } from "./settings.ts";

export interface ServiceContext {
  project: string;
  env: Environment;
  /** The variables as they are now, with any later change to the project's `.env`. */
  readEnv(): Environment;
  /** The variables that the process was started with, which win over `.env`. */
  exported: Environment;
  settings: CommonSettings;
  store: ServiceStore;
  log: Logger;
  telemetry: Telemetry;
  /** What is put here is closed at shutdown, last first. */
  resources: AsyncDisposableStack;
  /** Reads the project again, as SIGHUP does. */
  requestReload(): void;
  /** Whether the whole process takes work. */
  isReady(): boolean;
  /** Another connection to the same store, for a service that shares the process and must not wait as the others do. */
  storeFor(whenAway: WhenAway): Promise<ServiceStore>;
}

export interface Service {
  /** Called once the store has answered and been checked. The service takes work when it resolves. */
  start(): Promise<void>;
  /** If it throws, the service carries on as it was. */
  reload?(): Promise<void> | void;
}

export interface ServiceDefinition {
  name: string;
  whenAway: WhenAway;
  /** The services that it consists of, if several. They hand their jobs to each other in memory. */
  parts?: string[];
  /** Does all that needs no store, so that a mistake shows at once. */
  create(context: ServiceContext): Promise<Service> | Service;
}

export interface Host {
  project: string;
  /** They win over the project's `.env`. Its `OTEL_` variables are added here, where OpenTelemetry looks for them. */
  variables: NodeJS.ProcessEnv;
  /** `drained` resolves once all that was written has been read, or never will be. */
  logTo: LogDestination & { drained?(): Promise<unknown> };
  /** In place of the store that the settings name. */
  adapter?: Adapter | undefined;
}

export interface HostedService {
  settings: CommonSettings;
  store: ServiceStore;
  isReady(): boolean;
  /** Resolves once it takes work. */
  start(): Promise<void>;
  requestReload(): void;
  /** Resolves if it turns out to be on another store than the other services. It can then commit nothing. */
  refusal: Promise<RiendaError>;
  /** Drains it, and resolves by the shutdown deadline whatever happens. */
  stop(): Promise<void>;
}

/** The end of the shutdown deadline is kept for sending spans, which a drain that hangs would otherwise take with it. */
const FLUSH_MS = 2000;

/** A service's life from its settings to its drain. It leaves signals and exiting to whoever owns the process. */
export async function hostService(definition: ServiceDefinition, host: Host): Promise<HostedService> {
  const { name, whenAway, create, parts } = definition;
  const project = resolve(host.project);
  if (!statSync(project, { throwIfNoEntry: false })?.isDirectory()) {
    throw new RiendaError("no_project", `There is no folder ${project}.`, "Pass the project's folder with --project.");
  }
  const readEnv = (): Environment => readEnvironment(project, host.variables);
  const env = readEnv();
  const settings = readSettings(commonSettingsSchema, env);
  for (const [variable, value] of Object.entries(env))
    if (variable.startsWith("OTEL_")) host.variables[variable] = value;
  const log = createLogger(name, settings.RIENDA_LOG_LEVEL, host.logTo);

  const starting = Promise.withResolvers<Service>();
  const requestReload = reloader(starting.promise, log, (outcome) => telemetry.noteReload(outcome));

  const resources = new AsyncDisposableStack();
  const telemetry = await startTelemetry(
    { service: name, withContent: settings.RIENDA_TRACE_CONTENT, withPrompts: settings.RIENDA_TRACE_PROMPTS },
    host.variables,
  );
  const leaseMs = settings.RIENDA_LEASE_MS;
  const handOffs = parts && new HandOffs({ clock: SYSTEM_CLOCK, leaseMs, log });
  const stores: ServiceStore[] = [];
  const refused = Promise.withResolvers<RiendaError>();
  async function storeFor(whenAway: WhenAway): Promise<ServiceStore> {
    const store = new ServiceStore({
      adapter: host.adapter ?? resources.use(await adapterFor(settings, whenAway, log)),
      handOffs,
      leaseMs,
      whenAway,
      log,
      compilePolicy,
      ignoresSilence: settings.RIENDA_PRIVATE_STORE,
      onCommit({ transitions }) {
        logTransitions(log, transitions);
        telemetry.record(transitions);
      },
    });
    stores.push(store);
    resources.use(keepHistory(store, log, refused.resolve));
    return store;
  }
  const store = await storeFor(whenAway);
  const isReady = (): boolean => takesWork && stores.every((one) => one.isReady) && store.adapter.queues.isListening;
  let takesWork = false;

  async function start(): Promise<void> {
    // It stops after the services have drained, or the jobs that they are finishing would be taken for lost.
    const sayAlive = async (): Promise<void> => (store.isReady ? handOffs?.sayAlive(store.adapter) : undefined);
    if (handOffs) resources.use(startDuty({ name: "hand-offs", everyMs: leaseMs / 4, runOnce: sayAlive }, log));
    const service = await create({
      project,
      env,
      readEnv,
      exported: host.variables,
      settings,
      store,
      log,
      telemetry,
      resources,
      requestReload,
      isReady,
      storeFor,
    });
    await Promise.all(stores.map((one) => one.open({ assumeDurable: settings.RIENDA_ASSUME_DURABLE })));
    await sayAlive();
    await service.start();
    const replica = mintToken();
    // A missed beat only makes the overview count one replica less.
    const beat = async (): Promise<void> => {
      await Promise.allSettled((parts ?? [name]).map((part) => store.figures.markLive(part, replica, leaseMs * 1.5)));
    };
    resources.use(startDuty({ name: "heartbeat", everyMs: leaseMs / 2, runOnce: beat }, log));
    starting.resolve(service);
    takesWork = true;
    log.info("Ready.");
  }

  async function stop(): Promise<void> {
    takesWork = false;
    log.info("Stopping.");
    const deadlineMs = settings.RIENDA_SHUTDOWN_MS;
    const drainMs = deadlineMs - Math.min(deadlineMs / 2, FLUSH_MS);
    const deadline = delay(deadlineMs);
    const hasDrained = await Promise.race([resources.disposeAsync().then(() => true), delay(drainMs, false)]);
    if (!hasDrained) log.warn("The shutdown deadline passed. Stored state carries the unfinished work on.");
    await Promise.race([Promise.all([telemetry[Symbol.asyncDispose](), host.logTo.drained?.()]), deadline]);
  }

  return { settings, store, isReady, start, requestReload, refusal: refused.promise, stop };
}

/** Reloads run one at a time, and any number of requests during one lead to one more. */
function reloader(started: Promise<Service>, log: Logger, onEnd: Telemetry["noteReload"]): () => void {
  let queue: Promise<unknown> = started;
  let isQueued = false;
  return () => {
    if (isQueued) return;
    isQueued = true;
    queue = queue.then(async () => {
      isQueued = false;
      try {
        await (await started).reload?.();
        onEnd("applied");
        log.info("Reloaded.");
      } catch (error) {
        onEnd("failed");
        log.error({ reason: messageOf(error) }, "The project was not reloaded; the last good version stays.");
      }
    });
  };
}
