import { freePort } from "@rienda/runner/free-port";
import { ApiClient } from "./api-client.ts";
import { Child, type Finished, runRienda, type Variables } from "./child.ts";
import { type Files, Folder } from "./folder.ts";
import { MockModel } from "./models/mock-model.ts";
import { TestRedis } from "./redis.ts";
import { until } from "./until.ts";

export const SERVICES = ["api", "orchestrator", "tool-worker", "approvals"] as const;
export type ServiceName = (typeof SERVICES)[number];

export const ADMIN_KEY = "test-admin-key-0123456789";

export interface RigOptions {
  files?: Files;
  /** A project to start from. */
  copyOf?: string;
  env?: Variables;
  redisArgs?: string[];
  /** The services to start; by default, all four. */
  services?: ServiceName[];
}

/** One replica of a service, as `rienda start` runs it. It keeps its port across restarts. */
export class Replica {
  readonly name: ServiceName;
  readonly port: number;
  /** Every process that it has had; the last is the current one. */
  readonly lives: Child[] = [];
  readonly #spawn: () => Child;

  constructor(name: ServiceName, port: number, spawn: () => Child) {
    this.name = name;
    this.port = port;
    this.#spawn = spawn;
  }

  get child(): Child {
    const child = this.lives.at(-1);
    if (!child) throw new Error(`The ${this.name} was never started.`);
    return child;
  }

  /** For a replica of the API. */
  get api(): ApiClient {
    return new ApiClient(`http://127.0.0.1:${this.port}`, ADMIN_KEY);
  }

  spawn(): void {
    this.lives.push(this.#spawn());
  }

  async readiness(): Promise<number> {
    return (await this.api.send("GET", "/readyz")).status;
  }

  async untilReady(): Promise<void> {
    await until(`the ${this.name} to be ready`, async () => this.child.hasExited || (await this.readiness()) === 200);
    if (this.child.hasExited) throw new Error(`The ${this.name} exited:\n${this.child.output}`);
  }

  async kill(): Promise<void> {
    await this.lives.at(-1)?.stop("SIGKILL");
  }

  /** Kills it if it is running, starts it, and waits until it is ready. */
  async restart(): Promise<void> {
    await this.kill();
    this.spawn();
    await this.untilReady();
  }

  /** Sends SIGHUP, and waits until the project has been read again, well or badly. */
  async reload(): Promise<void> {
    const reloads = (): number => this.child.stdout.split(/"msg":"(?:Reloaded|The project was not reloaded)/).length;
    const before = reloads();
    this.child.signal("SIGHUP");
    await until(`the ${this.name} to reload`, () => reloads() > before);
  }
}

/** A project on real Redis and real processes. Only the model is a mock. */
export class Rig implements AsyncDisposable {
  readonly project: Folder;
  readonly redis: TestRedis;
  readonly model: MockModel;
  readonly replicas: Replica[] = [];
  /** Changes apply to processes started afterwards. */
  readonly env: Variables;

  private constructor(options: RigOptions, redis: TestRedis, model: MockModel) {
    this.project = new Folder(options.files, options.copyOf);
    this.redis = redis;
    this.model = model;
    this.env = { REDIS_URL: redis.url, RIENDA_ADMIN_KEY: ADMIN_KEY, ...model.env, ...options.env };
  }

  static async start(options: RigOptions = {}): Promise<Rig> {
    const rig = new Rig(options, await TestRedis.start(options.redisArgs), await MockModel.start());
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

  /** Everything that any service has logged. */
  get logs(): string {
    return this.replicas.flatMap(({ lives }) => lives.map(({ output }) => output)).join("");
  }

  /** The first replica of a service. */
  service(name: ServiceName): Replica {
    const replica = this.replicas.find((candidate) => candidate.name === name);
    if (!replica) throw new Error(`The rig has no ${name}.`);
    return replica;
  }

  /** A replica that has not been started. */
  async prepare(name: ServiceName, { args = [], env }: { args?: string[]; env?: Variables } = {}): Promise<Replica> {
    const port = String(await freePort());
    const replica = new Replica(name, Number(port), () =>
      Child.rienda(["start", name, "--project", this.project.path, ...args], {
        env: { ...this.env, PORT: port, RIENDA_HEALTH_PORT: port, ...env },
      }),
    );
    this.replicas.push(replica);
    return replica;
  }

  async add(name: ServiceName, options?: { args?: string[]; env?: Variables }): Promise<Replica> {
    const replica = await this.prepare(name, options);
    await replica.restart();
    return replica;
  }

  async remove(replica: Replica): Promise<void> {
    await replica.kill();
    this.replicas.splice(this.replicas.indexOf(replica), 1);
  }

  /** `kill -9` of Redis and every service, and then a fresh start of each. */
  async crashEverything(): Promise<void> {
    await Promise.all([this.redis.kill(), ...this.replicas.map((replica) => replica.kill())]);
    await Promise.all([this.redis.restart(), ...this.replicas.map((replica) => replica.restart())]);
  }

  /** Runs the CLI against this rig. */
  cli(...args: string[]): Promise<Finished> {
    return runRienda(args, { cwd: this.project.path, env: { RIENDA_URL: this.api.url, RIENDA_API_KEY: ADMIN_KEY } });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.replicas.map((replica) => replica.kill()));
    await Promise.all([this.redis[Symbol.asyncDispose](), this.model[Symbol.asyncDispose]()]);
    this.project[Symbol.dispose]();
  }
}
