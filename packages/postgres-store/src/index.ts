import { type Adapter, DAYS_KEPT, type Signals } from "@rienda/engine/ports";
import { iso, RiendaError } from "@rienda/protocol";
import { Database, DatabaseAway, type DatabaseOptions } from "./database.ts";
import { documentPort } from "./documents.ts";
import { filePort } from "./files.ts";
import { outboxPort } from "./outbox.ts";
import { recordPort } from "./records.ts";
import { migrate } from "./schema/migrations.ts";
import { taskPort } from "./tasks.ts";

export interface PostgresOptions extends DatabaseOptions {
  /** Queues, hints and presence, which the adapter closes with itself. */
  signals: Signals;
  /** Whether the Redis behind those is itself a store with tasks in it. */
  hasTasksInRedis(): Promise<boolean>;
}

const TIDY_MS = 60_000;

/** Starting afresh beside a Redis full of tasks would strand them, and forget which effects have been done. */
async function refuseUncopied(database: Database, hasTasksInRedis: () => Promise<boolean>): Promise<void> {
  const [found] = await database.query<{ copy: string | null; has_tasks: boolean }>(
    `select (select text from rienda.documents where kind = 'copy' and id = '') as copy,
      exists (select from rienda.tasks) as has_tasks`,
  );
  const refusal = (message: string, remedy: string): RiendaError =>
    new RiendaError("store_not_copied", message, remedy);
  if (found?.copy === '"started"')
    throw refusal("A copy into this database did not finish.", "Run `rienda store copy` again.");
  if (found?.copy || found?.has_tasks || !(await hasTasksInRedis())) return;
  throw refusal(
    "The database at RIENDA_DATABASE_URL is empty, and the Redis at REDIS_URL holds tasks.",
    "Stop every service and run `rienda store copy`, or use an empty Redis to start afresh.",
  );
}

async function unsafeSettings(database: Database): Promise<string[]> {
  const [found] = await database.query<{ fsync: string }>("select current_setting('fsync') as fsync");
  return found?.fsync === "on" ? [] : ["fsync is off, so a power cut may lose claims and an effect may repeat."];
}

/** Everything that must last is in PostgreSQL. */
export function postgresAdapter({ signals, hasTasksInRedis, ...options }: PostgresOptions): Adapter {
  const database = new Database(options);
  const { queues, hints, presence } = signals;
  const tidy = (): void => {
    const oldest = iso(Date.now() - (DAYS_KEPT + 1) * 86_400_000).slice(0, 10);
    // What has expired can wait for the next round.
    if (database.isConnected) database.query("select rienda.tidy($1)", [oldest]).catch(() => {});
  };
  const tidying = setInterval(tidy, TIDY_MS).unref();
  return {
    tasks: taskPort(database, hints),
    records: recordPort(database),
    outbox: outboxPort(database),
    documents: documentPort(database),
    files: filePort(database),
    ...{ queues, hints, presence },
    keepsOrder: false,
    readsAreDurable: false,
    get isConnected() {
      return database.isConnected && signals.isConnected;
    },
    async open() {
      await migrate(database);
      await signals.open();
      await refuseUncopied(database, hasTasksInRedis);
      for (const problem of await unsafeSettings(database)) options.log.warn({}, `UNSAFE POSTGRESQL: ${problem}`);
    },
    fullness: async () => undefined,
    isUnavailable: (error) => error instanceof DatabaseAway || signals.isUnavailable(error),
    [Symbol.dispose]() {
      clearInterval(tidying);
      database[Symbol.dispose]();
      signals[Symbol.dispose]();
    },
  };
}
