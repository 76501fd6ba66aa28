import type { Host, HostedService, ServiceDefinition } from "@rienda/host";
import type { Hosting } from "@rienda/tool-worker/loaded-project";
import { until } from "./until.ts";

// Imported on demand, so that a rig of real processes loads none of the product.
const DEFINITIONS = {
  api: () => import("@rienda/api"),
  orchestrator: () => import("@rienda/orchestrator"),
  "tool-worker": () => import("@rienda/tool-worker"),
  approvals: () => import("@rienda/approvals"),
};

export type ServiceName = keyof typeof DEFINITIONS;
/** What `rienda start` can run. */
export type Startable = ServiceName | "all";
export const SERVICES = Object.keys(DEFINITIONS) as ServiceName[];

export interface Placement extends Omit<Host, "logTo"> {
  /** Whether a tool-worker runs its tools in this process too. */
  hasLocalTools: boolean;
}

/** A test that ends with work still hanging should not wait for it as long as production does. */
const SHUTDOWN_MS = "2000";

/** Asks a service to read the project again, and waits until it has, well or badly. */
export async function reloaded(name: Startable, log: () => string, request: () => void): Promise<void> {
  const reloads = (): number => log().split(/"msg":"(?:Reloaded|The project was not reloaded)/).length;
  const before = reloads();
  request();
  await until(`the ${name} to reload`, () => reloads() > before);
}

/** A service as `rienda start` wires it, but inside the test's own process, which saves a second of CPU on each start. */
export class LocalService {
  readonly name: ServiceName;
  /** All that it has logged, across restarts. */
  log = "";
  readonly #place: () => Placement;
  #hosted: HostedService | undefined;

  constructor(name: ServiceName, place: () => Placement) {
    this.name = name;
    this.#place = place;
  }

  get isRunning(): boolean {
    return this.#hosted !== undefined;
  }

  get isReady(): boolean {
    return this.#hosted?.isReady() ?? false;
  }

  /** For the API: where it last listened. */
  get url(): string {
    return `http://127.0.0.1:${[...this.log.matchAll(/"port":(\d+),"msg":"Listening/g)].at(-1)?.[1]}`;
  }

  /** Stops it if it is running, and starts it afresh. */
  async restart(): Promise<void> {
    await this.stop();
    const { hasLocalTools, variables, ...host } = this.#place();
    const { hostService } = await import("@rienda/host");
    const write = (line: string): void => {
      this.log += line;
    };
    this.#hosted = await hostService(await this.#define(hasLocalTools), {
      ...host,
      variables: { RIENDA_SHUTDOWN_MS: SHUTDOWN_MS, ...variables },
      logTo: { write },
    });
    await this.#hosted.start();
    // By the time it answers, `fetch` has dropped the connections that the last life closed.
    if (this.name === "api") await until("the api to answer", async () => (await fetch(`${this.url}/healthz`)).text());
  }

  reload(): Promise<void> {
    return reloaded(
      this.name,
      () => this.log,
      () => this.#hosted?.requestReload(),
    );
  }

  /** Drains it, as SIGTERM does. */
  async stop(): Promise<void> {
    const hosted = this.#hosted;
    this.#hosted = undefined;
    await hosted?.stop();
    // After a drain that hung, no exit will close its connections.
    hosted?.store.adapter[Symbol.dispose]();
  }

  async #define(hasLocalTools: boolean): Promise<ServiceDefinition> {
    const startRunner = hasLocalTools ? (await import("./local-runner.ts")).startLocalRunner : undefined;
    const hosting: Hosting = { pool: "default", startRunner };
    return (await DEFINITIONS[this.name]()).define(hosting);
  }
}
