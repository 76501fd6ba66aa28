import { freePort } from "@rienda/runner/free-port";
import { SERVICE_FLAGS } from "../../../infra/toolchain/programs.mjs";
import { ADMIN_KEY, type ApiClient } from "./api-client.ts";
import { basicVariables, Child, type Finished, RIENDA, runRienda, type Variables } from "./child.ts";
import { type Files, Folder } from "./folder.ts";
import type { Startable } from "./local-service.ts";
import { LocalService, SERVICES, type ServiceName } from "./local-service.ts";
import { MockModel } from "./models/mock-model.ts";
import { TestPostgres } from "./postgres.ts";
import { TestRedis } from "./redis.ts";
import { Replica } from "./replica.ts";
import { type Stored, storedInPostgres, storedInRedis } from "./stored.ts";

/** The store of every rig that names none. */
export function testStore(): "redis" | "postgres" {
  const store = process.env.RIENDA_TEST_STORE || "redis";
  if (store === "redis" || store === "postgres") return store;
  throw new Error(`RIENDA_TEST_STORE must be redis or postgres, not "${store}".`);
}

export interface RigOptions {
  files?: Files;
  /** A project to start from. */
  copyOf?: string;
  env?: Variables;
  store?: "redis" | "postgres";
  redisArgs?: string[];
  /** The services to start; by default, all four. */
  services?: Startable[];
  /** What runs inside the test's own process, which is far cheaper. A replica can be detached for a test that kills it. */
  inProcess?: "services" | "services and tools";
  /** The services that `inProcess` leaves out. */
  processes?: ServiceName[];
}

interface ReplicaOptions {
  /** Flags of `rienda start`. A replica that has any is always a process. */
  args?: string[];
  env?: Variables;
}

/** A project on a real store, by default with every service and tool in a real process. Only the model is a mock. */
export class Rig implements AsyncDisposable {
  readonly project: Folder;
  readonly redis: TestRedis;
  /** If this is the store, Redis has no disk. */
  readonly postgres: TestPostgres | undefined;
  readonly stored: Stored;
  readonly model: MockModel;
  readonly replicas: Replica[] = [];
  /** Changes apply to processes started afterwards. */
  readonly env: Variables;
  readonly #options: RigOptions;

  private constructor(options: RigOptions, redis: TestRedis, postgres: TestPostgres | undefined, model: MockModel) {
    this.project = new Folder(options.files, options.copyOf);
    this.redis = redis;
    this.postgres = postgres;
    this.stored = postgres ? storedInPostgres(postgres.client) : storedInRedis(redis.client);
    this.#options = options;
    this.model = model;
    const urls = {
      REDIS_URL: redis.url,
      ...(postgres && { RIENDA_DATABASE_URL: postgres.url, RIENDA_ASSUME_DURABLE: "true" }),
    };
    this.env = { ...urls, RIENDA_ADMIN_KEY: ADMIN_KEY, ...model.env, ...options.env };
  }

  static async start(options: RigOptions = {}): Promise<Rig> {
    const { store = testStore(), redisArgs = store === "postgres" ? ["--appendonly", "no"] : [] } = options;
    const servers = await Promise.all([
      TestRedis.start(redisArgs),
      store === "postgres" ? TestPostgres.start() : undefined,
    ]);
    const rig = new Rig(options, ...servers, await MockModel.start());
    try {
      await Promise.all((options.services ?? SERVICES).map((name) => rig.add(name)));
      return rig;
    } catch (error) {
      await rig[Symbol.asyncDispose]();
      throw error;
    }
  }

  get api(): ApiClient {
    return this.service("api").api;
  }

  /** The server that holds the tasks. */
  get store(): TestRedis | TestPostgres {
    return this.postgres ?? this.redis;
  }

  /** Everything that any service has logged. */
  get logs(): string {
    return this.replicas.map(({ log }) => log).join("");
  }

  /** The first replica that runs a service. */
  service(name: Startable): Replica {
    const replica = this.replicas.find((candidate) => candidate.runs(name));
    if (!replica) throw new Error(`The rig has no ${name}.`);
    return replica;
  }

  /** A replica that has not been started. */
  async prepare(name: Startable, { args = [], env }: ReplicaOptions = {}): Promise<Replica> {
    const port = String(await freePort());
    const project = this.project.path;
    const variables = (): Variables => ({
      ...basicVariables(),
      ...this.env,
      PORT: port,
      RIENDA_HEALTH_PORT: port,
      ...env,
    });
    // With the flags given, Node need not start twice.
    const command = [...SERVICE_FLAGS, RIENDA, "start", name, "--project", project, ...args];
    const spawn = (): Child => new Child(process.execPath, command, { env: variables() });
    const { inProcess, processes = [] } = this.#options;
    const hasLocalTools = inProcess === "services and tools";
    const local =
      inProcess && name !== "all" && !processes.includes(name) && args.length === 0
        ? new LocalService(name, () => ({ project, variables: variables(), hasLocalTools }))
        : undefined;
    const replica = new Replica(name, Number(port), spawn, local);
    this.replicas.push(replica);
    return replica;
  }

  async add(name: Startable, options?: ReplicaOptions): Promise<Replica> {
    const replica = await this.prepare(name, options);
    await replica.restart();
    return replica;
  }

  async remove(replica: Replica): Promise<void> {
    await replica.stop();
    this.replicas.splice(this.replicas.indexOf(replica), 1);
  }

  /** Gives every replica a process of its own, until its next restart. */
  async detach(): Promise<void> {
    await Promise.all(this.replicas.map((replica) => replica.detach()));
  }

  /** To prove that a text is nowhere. Beside PostgreSQL, Redis still holds the queues and presence. */
  async everythingStored(): Promise<string> {
    return (await this.stored.text()) + (this.postgres ? await storedInRedis(this.redis.client).text() : "");
  }

  /** Stops every service, and starts each afresh on what the store has after a `kill -9`. */
  async restartEverything(): Promise<void> {
    await Promise.all(this.replicas.map((replica) => replica.stop()));
    await this.crashEverything();
  }

  /** `kill -9` of every server and service, and then a fresh start of each. */
  async crashEverything(): Promise<void> {
    await Promise.all([this.redis.kill(), this.postgres?.kill(), ...this.replicas.map((replica) => replica.kill())]);
    await Promise.all([
      this.redis.restart(),
      this.postgres?.restart(),
      ...this.replicas.map((replica) => replica.restart()),
    ]);
  }

  /** Runs the CLI against this rig. */
  cli(...args: string[]): Promise<Finished> {
    return runRienda(args, { cwd: this.project.path, env: { RIENDA_URL: this.api.url, RIENDA_API_KEY: ADMIN_KEY } });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // The model goes first, so that no drain waits for a reply that a test held back.
    await this.model[Symbol.asyncDispose]();
    await Promise.all(this.replicas.map((replica) => replica.stop()));
    await Promise.all([this.redis[Symbol.asyncDispose](), this.postgres?.[Symbol.asyncDispose]()]);
    this.project[Symbol.dispose]();
  }
}
