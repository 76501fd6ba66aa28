import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Folder, TestRedis, until } from "@rienda/testing";
import type { Copy } from "./losses.ts";
import { TcpProxy } from "./proxy.ts";

/** A Redis primary that can be replaced by a replica, or by a backup of itself. */
export class ReplicatedRedis implements AsyncDisposable {
  failovers = 0;
  primary: TestRedis;
  readonly #resources = new AsyncDisposableStack();

  constructor(primary: TestRedis) {
    this.primary = primary;
  }

  get port(): number {
    return this.primary.port;
  }

  kill(): Promise<void> {
    return this.primary.kill();
  }

  /** A replica that has caught up, and then lost its link to the primary. */
  async laggingReplica(): Promise<Copy> {
    const dying = this.primary;
    const heir = this.#resources.use(await TestRedis.start());
    using link = await TcpProxy.start(dying.port);
    await dying.client.config("SET", "repl-diskless-sync-delay", 0);
    await heir.client.replicaof("127.0.0.1", link.port);
    await until("the replica", async () => (await heir.client.info()).includes("master_link_status:up"));
    await untilNoRewrite(heir);

    const wholeUntil = Date.now();
    await dying.client.set("chaos:barrier", wholeUntil);
    await until("the replica to catch up", async () => (await heir.client.get("chaos:barrier")) === `${wholeUntil}`);
    link.cut();
    const takeOver = async (): Promise<void> => {
      await heir.client.replicaof("NO", "ONE");
      this.primary = heir;
      this.failovers++;
      await dying[Symbol.asyncDispose]();
    };
    return { wholeUntil, cutAt: Date.now(), takeOver };
  }

  /** A backup, taken and restored as the manual says. */
  async backUp(): Promise<Copy> {
    const { primary } = this;
    const backup = this.#resources.use(new Folder());
    const [, folder = ""] = (await primary.client.config("GET", "dir")) as string[];
    const files = join(folder, "appendonlydir");
    await primary.client.config("SET", "auto-aof-rewrite-percentage", 0);
    await untilNoRewrite(primary);
    const wholeUntil = Date.now();
    cpSync(files, backup.path, { recursive: true });
    const takeOver = async (): Promise<void> => {
      rmSync(files, { recursive: true });
      cpSync(backup.path, files, { recursive: true });
      backup[Symbol.dispose]();
      await primary.restart();
    };
    return { wholeUntil, cutAt: Date.now(), takeOver };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#resources.disposeAsync();
  }
}

function untilNoRewrite({ client }: TestRedis): Promise<unknown> {
  return until("the append-only file to be whole", async () => {
    return !/aof_rewrite_(in_progress|scheduled):1/.test(await client.info("persistence"));
  });
}
