import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { STAND_IN_MODEL } from "@rienda/core";
import { type Environment, readEnvironment } from "@rienda/project/environment";
import { changesSettings } from "@rienda/project/variables";
import { isJsonObject, parseJson, RiendaError } from "@rienda/protocol";
import { freePort } from "@rienda/runner/free-port";
import { basicEnvironment } from "@rienda/runner/launch";
import { SERVICE_FLAGS } from "../../../../infra/toolchain/programs.mjs";
import type { ServiceName } from "../commands/start.ts";
import { block, indented, inline, paint, print } from "../terminal/text.ts";
import { privatePostgres } from "./private-postgres.ts";
import { privateRedis } from "./private-redis.ts";
import type { PrivateServer } from "./private-server.ts";
import { STATE_FOLDER } from "./registry.ts";
import { defaultModelOf, standInProgram, standInVariables } from "./stand-in.ts";
import type { Place } from "./store-choice.ts";
import { type Program, Supervised } from "./supervised.ts";

const SERVICES: ServiceName[] = ["api", "orchestrator", "tool-worker", "approvals"];

/** The processes of `rienda dev`: its servers, the stand-in, and the four services exactly as `rienda start` runs them. */
export class Stack implements AsyncDisposable {
  readonly #project: string;
  readonly #fixed: Record<string, string>;
  readonly #services: Supervised[] = [];
  /** The private Redis and PostgreSQL, by name. */
  readonly #servers = new Map<string, Supervised>();
  readonly #stop = new AbortController();
  #standIn: Supervised | undefined;
  #standInPort = 0;
  #isUp = false;
  /** As they were at the last reload. */
  #variables: Environment;

  /** `fixed` are the variables that dev itself chose. */
  constructor(project: string, fixed: Record<string, string>) {
    this.#project = project;
    this.#fixed = { ...fixed };
    this.#variables = readEnvironment(project, process.env);
  }

  get model(): string | undefined {
    return defaultModelOf(this.#project);
  }

  get hasPrivateRedis(): boolean {
    return this.#servers.has("redis");
  }

  /** With `copy`, all that Redis holds as the store is first copied to PostgreSQL. */
  async start(place: Place, copy: boolean): Promise<void> {
    const project = this.#project;
    mkdirSync(join(project, STATE_FOLDER, "logs"), { recursive: true });
    this.#standInPort = await freePort();
    const { REDIS_URL, RIENDA_DATABASE_URL = "" } = readEnvironment(project, process.env);
    // Fixed even when empty, so that an edit of .env cannot change the store under running tasks.
    this.#fixed.RIENDA_DATABASE_URL = RIENDA_DATABASE_URL;
    this.#fixed.RIENDA_PRIVATE_STORE = String(place === "postgres" || (place === "redis" && !REDIS_URL));
    if (place === "postgres") await this.#serve(await privatePostgres(project), "RIENDA_DATABASE_URL").ready;
    if (copy) {
      await using source = REDIS_URL ? undefined : this.#serve(await privateRedis(project, "store"), "REDIS_URL");
      await source?.ready;
      await this.#copy();
    }
    if (!REDIS_URL) this.#serve(await privateRedis(project, place === "redis" ? "store" : "queues"), "REDIS_URL");
    this.#stop.signal.throwIfAborted();
    this.#serveStandIn();
    for (const name of SERVICES) {
      const args = [
        // Given here, they save each service a second start of Node. The user's own choice stands.
        ...(process.env.NODE_OPTIONS?.includes("semi-space-size") ? [] : SERVICE_FLAGS),
        process.argv[1] ?? "",
        "start",
        name,
        "--project",
        this.#project,
        ...(name === "tool-worker" ? ["--pool", "*"] : []),
      ];
      const isReadyLine = (line: string): boolean => line.endsWith('"msg":"Ready."}');
      this.#services.push(
        this.#supervise({
          name,
          args,
          env: () => this.#serviceEnvironment(),
          isReadyLine,
          onLine: (line) => this.#echo(name, line),
        }),
      );
    }
    await Promise.all(this.#all.map(({ ready }) => ready));
    this.#isUp = true;
  }

  reload(files: string[]): void {
    print(paint("dim", `Reloading for ${inline(files.join(", "), 80)}`));
    const hadStandIn = this.#standIn !== undefined;
    this.#serveStandIn();
    if (files.some((file) => !/^(agents\/|tools\/|\.env$)/.test(file))) this.#standIn?.restart();
    const before = this.#variables;
    this.#variables = readEnvironment(this.#project, process.env);
    const needsRestart = changesSettings(before, this.#variables) || hadStandIn !== (this.#standIn !== undefined);
    for (const service of this.#services) {
      if (needsRestart) service.restart();
      else service.reload();
    }
  }

  kill(): void {
    for (const child of this.#all) child.kill();
  }

  /** The services drain while the servers and the stand-in are still there for them. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#stop.abort();
    await Promise.all(this.#services.map((service) => service[Symbol.asyncDispose]()));
    await Promise.all([this.#standIn, ...this.#servers.values()].map((child) => child?.[Symbol.asyncDispose]()));
  }

  get #all(): Supervised[] {
    return [...this.#servers.values(), this.#standIn ?? [], this.#services].flat();
  }

  #serve({ url, ...program }: PrivateServer, variable: string): Supervised {
    this.#stop.signal.throwIfAborted();
    const server = this.#supervise({ ...program, env: () => ({ ...basicEnvironment(process.env), LC_ALL: "C" }) });
    this.#servers.set(program.name, server);
    this.#fixed[variable] = url;
    return server;
  }

  async #copy(): Promise<void> {
    const options = { cwd: this.#project, env: { ...process.env, ...this.#fixed }, signal: this.#stop.signal };
    const copying = promisify(execFile)(process.execPath, [process.argv[1] ?? "", "store", "copy"], options);
    copying.child.stdout?.pipe(process.stdout);
    await copying.catch(({ stderr = "" }: { stderr?: string }) => {
      const cause = stderr.trim().replace(/^error: /, "");
      throw new RiendaError("copy_failed", `The copy did not finish. ${cause}`, "Redis still holds everything.");
    });
  }

  #serveStandIn(): void {
    if (this.#standIn || this.model !== STAND_IN_MODEL) return;
    this.#standIn = this.#supervise(standInProgram(this.#project, this.#standInPort));
    this.#standIn.ready.catch(() => {});
  }

  #serviceEnvironment(): NodeJS.ProcessEnv {
    const env = readEnvironment(this.#project, process.env);
    return {
      ...process.env,
      ...this.#fixed,
      ...(this.model === STAND_IN_MODEL && standInVariables(this.#standInPort)),
      RIENDA_ENV: env.RIENDA_ENV || "development",
      RIENDA_AUTHORING: env.RIENDA_AUTHORING || "true",
      // Readiness is read from the log, and four services cannot share one health port.
      RIENDA_LOG_LEVEL: env.RIENDA_LOG_LEVEL === "debug" ? "debug" : "info",
      RIENDA_HEALTH_PORT: "",
    };
  }

  #supervise(program: Omit<Program, "command" | "cwd" | "logFile" | "onCrash"> & Partial<Program>): Supervised {
    const { name } = program;
    return new Supervised({
      command: process.execPath,
      cwd: this.#project,
      logFile: join(this.#project, STATE_FOLDER, "logs", `${name}.log`),
      onCrash: (how, output) =>
        print(
          [paint("yellow", `[${name}] It ${how}; starting it again.`), ...(output ? indented(block(output, 100)) : [])],
          process.stderr,
        ),
      ...program,
    });
  }

  /** The terminal gets what tools print and what needs attention. A task's own troubles show where it is followed. */
  #echo(service: string, line: string): void {
    const entry = parseJson(line);
    if (!isJsonObject(entry)) return;
    const { level, msg, reason, tool, output, seq } = entry;
    const away = /^(Redis|PostgreSQL) cannot be reached/.exec(String(msg))?.[1];
    const isOutage = away && (this.#servers.has(away === "Redis" ? "redis" : "postgres") || service !== "api");
    if (output !== undefined && this.#isUp) print(paint("dim", inline(`[${tool}] ${output}`, 500)), process.stderr);
    if ((level !== "warn" && level !== "error") || seq !== undefined || isOutage) return;
    print(paint(level === "warn" ? "yellow" : "red", inline(`[${service}] ${msg} ${reason ?? ""}`)), process.stderr);
  }
}
