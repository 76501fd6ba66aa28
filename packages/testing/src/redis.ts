import { cpSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "@rienda/runner/free-port";
import { Redis } from "ioredis";
import { ensureRedis } from "../../../infra/toolchain/index.mjs";
import { Child } from "./child.ts";
import { Folder } from "./folder.ts";

/** A real Redis with Rienda's durability settings, which can be killed and started again on its own files. */
export class TestRedis implements AsyncDisposable {
  readonly port: number;
  readonly url: string;
  /** For looking at and tampering with what is stored. It reconnects by itself. */
  readonly client: Redis;
  readonly #folder = new Folder();
  readonly #args: string[];
  #server: Child | undefined;

  private constructor(port: number, args: string[]) {
    this.port = port;
    this.url = `redis://127.0.0.1:${port}`;
    this.#args = [
      "--bind",
      "127.0.0.1",
      "--port",
      String(port),
      "--save",
      "",
      "--appendonly",
      "yes",
      "--appendfsync",
      "always",
      ...args,
    ];
    this.client = new Redis(this.url, { lazyConnect: true, maxRetriesPerRequest: null, retryStrategy: () => 50 }).on(
      "error",
      () => {},
    );
  }

  static async start(args: string[] = []): Promise<TestRedis> {
    const redis = new TestRedis(await freePort(), args);
    await redis.restart();
    return redis;
  }

  get pid(): number | undefined {
    return this.#server?.process.pid;
  }

  async kill(): Promise<void> {
    await this.#server?.stop("SIGKILL");
  }

  async restart(): Promise<void> {
    await this.kill();
    this.#server = new Child(await ensureRedis(), this.#args, { cwd: this.#folder.path });
    await this.#server.prints(/ready to accept connections/i);
  }

  /** Copies its append-only files as the manual says. The result puts them back, and starts it on them. */
  backUp(): () => Promise<void> {
    const [live, copy] = ["appendonlydir", "backup"].map((name) => join(this.#folder.path, name)) as [string, string];
    cpSync(live, copy, { recursive: true });
    return async () => {
      await this.kill();
      rmSync(live, { recursive: true });
      renameSync(copy, live);
      await this.restart();
    };
  }

  jobsWaitingIn(queue: string): Promise<number> {
    return this.client.zcard(`{rienda}:q:${queue}:prioritized`);
  }

  async deleteQueues(): Promise<void> {
    const script = "for _, key in ipairs(redis.call('KEYS', '{rienda}:q:*')) do redis.call('DEL', key) end";
    await this.client.eval(script, 0);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.client.disconnect();
    await this.kill();
    this.#folder[Symbol.dispose]();
  }
}
