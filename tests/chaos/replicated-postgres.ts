import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { TestPostgres, until } from "@rienda/testing";
import type { Copy } from "./losses.ts";
import { TcpProxy } from "./proxy.ts";

export type StandbyMode = "synchronous" | "asynchronous";

const WAITING_FOR_THE_STANDBY = "from pg_stat_activity where wait_event = 'SyncRep'";

/** A PostgreSQL primary and its standby, with a link between them that can be cut. */
export class ReplicatedPostgres implements AsyncDisposable {
  failovers = 0;
  /** Commits whose wait for the standby was cut short. */
  interruptedWaits = 0;
  readonly mode: StandbyMode;
  readonly #backups = new Set<TestPostgres>();
  #primary: TestPostgres;
  #standby: TestPostgres | undefined;
  #link: TcpProxy | undefined;

  private constructor(mode: StandbyMode, primary: TestPostgres) {
    this.mode = mode;
    this.#primary = primary;
  }

  static async start(mode: StandbyMode): Promise<ReplicatedPostgres> {
    const pair = new ReplicatedPostgres(mode, await TestPostgres.start(settingsOf(mode)));
    await pair.#addStandby();
    return pair;
  }

  /** The primary's, whichever server that is now. */
  get port(): number {
    return this.#primary.port;
  }

  urlThrough({ port }: TcpProxy): string {
    return Object.assign(new URL(this.#primary.url), { port }).href;
  }

  kill(): Promise<void> {
    return this.#primary.kill();
  }

  /** Resolves with a time, once the standby has all that was committed before it. */
  async catchUp(): Promise<number> {
    const [{ client }, now] = [this.#primary, Date.now()];
    const { rows } = await client.query("select pg_current_wal_flush_lsn() as lsn");
    await until("the standby to catch up", async () => {
      return (
        (await client.query("select from pg_stat_replication where flush_lsn >= $1", [rows[0].lsn])).rowCount !== 0
      );
    });
    return now;
  }

  /** An asynchronous standby that has caught up, and then lost its link to the primary. */
  async laggingReplica(): Promise<Copy> {
    const wholeUntil = await this.catchUp();
    this.#link?.cut();
    return { wholeUntil, cutAt: Date.now(), takeOver: () => this.failOver() };
  }

  /** A copy of the primary's files, as a snapshot of its disk would be. */
  async backUp(): Promise<Copy> {
    const wholeUntil = Date.now();
    const heir = await TestPostgres.start(settingsOf(this.mode), (data) => this.#copyFiles(data));
    return this.#copyIn(heir, wholeUntil);
  }

  /** A dump, taken as the manual says and restored on an empty server. */
  async dump(): Promise<Copy> {
    const { data, url } = this.#primary;
    const wholeUntil = Date.now();
    await data.run("pg_dump", ["--format=custom", "--schema=rienda", "--file=rienda.dump", url]);
    const heir = await TestPostgres.start(settingsOf(this.mode));
    const copy = this.#copyIn(heir, wholeUntil);
    const restoring = ["--no-owner", "--single-transaction", `--dbname=${heir.url}`, "rienda.dump"];
    // The new server has no standby yet.
    await data.run("pg_restore", restoring, { PGOPTIONS: "-c synchronous_commit=local" });
    return copy;
  }

  /** Resolves once a commit is stored on the primary alone, and waits in vain for the synchronous standby. */
  async cutOffStandby(signal: AbortSignal): Promise<void> {
    this.#link?.cut();
    while (!signal.aborted && (await this.#count("")) === 0) await delay(20);
  }

  async reconnectStandby(): Promise<void> {
    if (this.#link) this.#link.refuses = false;
    await until("the standby to catch up", async () => {
      const { rowCount } = await this.#primary.client.query(
        "select from pg_stat_replication where state = 'streaming'",
      );
      return rowCount !== 0;
    });
  }

  /** Each such commit becomes visible on the primary, although a failover would take it back. */
  async interruptWaits(how: "cancel" | "terminate", forMs: number): Promise<void> {
    for (const end = performance.now() + forMs; performance.now() < end; await delay(50))
      this.interruptedWaits += await this.#count(`pg_${how}_backend(pid)`);
  }

  /** So does every commit that was waiting when the primary died. */
  async restartPrimary(): Promise<void> {
    this.interruptedWaits += await this.#count("");
    await this.#primary.restart();
  }

  /** The new primary keeps the old one's settings, so if those are synchronous it commits nothing until it has a standby. */
  async failOver(): Promise<void> {
    const heir = this.#standby as TestPostgres;
    await this.kill();
    this.#link?.[Symbol.dispose]();
    await heir.client.query("select pg_promote()");
    this.#standby = undefined;
    this.failovers++;
    await this.#replacePrimary(heir);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#link?.[Symbol.dispose]();
    await Promise.all(
      [this.#primary, this.#standby, ...this.#backups].map((server) => server?.[Symbol.asyncDispose]()),
    );
  }

  #copyIn(heir: TestPostgres, wholeUntil: number): Copy {
    this.#backups.add(heir);
    return { wholeUntil, cutAt: Date.now(), takeOver: () => this.#replacePrimary(heir) };
  }

  async #replacePrimary(heir: TestPostgres): Promise<void> {
    const gone = [this.#primary, this.#standby];
    this.#link?.[Symbol.dispose]();
    this.#backups.delete(heir);
    [this.#primary, this.#standby] = [heir, undefined];
    await Promise.all([this.#addStandby(), ...gone.map((server) => server?.[Symbol.asyncDispose]())]);
  }

  async #copyFiles(data: TestPostgres["data"]): Promise<void> {
    const quickly = ["--checkpoint=fast", "--no-sync", "--no-manifest"];
    await data.run("pg_basebackup", ["--dbname", this.#primary.url, "--pgdata", data.path, ...quickly]);
  }

  async #count(action: string): Promise<number> {
    return (await this.#primary.client.query(`select ${action} ${WAITING_FOR_THE_STANDBY}`)).rowCount ?? 0;
  }

  async #addStandby(): Promise<void> {
    this.#link = await TcpProxy.start(this.port);
    const primary_conninfo = `${this.urlThrough(this.#link)}?application_name=standby`;
    this.#standby = await TestPostgres.start({ ...settingsOf(this.mode), primary_conninfo }, async (data) => {
      await this.#copyFiles(data);
      writeFileSync(join(data.path, "standby.signal"), "");
    });
    await this.reconnectStandby();
  }
}

function settingsOf(mode: StandbyMode): Record<string, string> {
  return {
    synchronous_standby_names: mode === "synchronous" ? "standby" : "",
    shared_buffers: "256MB",
    wal_keep_size: "256MB",
    wal_retrieve_retry_interval: "100ms",
    // Only a power cut tears a page.
    full_page_writes: "off",
    // A restart replays everything since the last checkpoint.
    checkpoint_timeout: "30s",
  };
}
