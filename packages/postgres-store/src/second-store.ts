import { setTimeout as delay } from "node:timers/promises";
import type { Adapter, Companion } from "@rienda/engine/ports";
import { RiendaError } from "@rienda/protocol";
import type { Database } from "./database.ts";

// A second store beside the same Redis would strand the tasks of the first, and not know which effects have been done.

/** Three times the longest gap between two heartbeats of a service. */
const WATCH_MS = 3000;

export async function refuseSecondStore(database: Database, adapter: Adapter, companion: Companion): Promise<void> {
  const [found] = await database.query<{ copy: string | null; has_tasks: boolean }>(
    `select (select text from rienda.documents where kind = 'copy' and id = '') as copy,
      exists (select from rienda.tasks) as has_tasks`,
  );
  if (found?.copy === '"started"')
    throw notCopied("A copy into this database did not finish.", "Run `rienda store copy` again.");
  const use = await companion.use();
  if (use?.as === "witness") return refuseIfOtherIsInUse((await adapter.history.survey()).database, use, companion);
  if (!use) return;
  if (!found?.copy && !found?.has_tasks) {
    throw notCopied(
      "The database at RIENDA_DATABASE_URL is empty, and the Redis at REDIS_URL holds tasks.",
      "Stop every service and run `rienda store copy`, or use an empty Redis to start afresh.",
    );
  }
  if (use.lastWriteAt > Number((await adapter.documents.get("copied-through", "")) ?? 0)) {
    throw notCopied(
      "The Redis at REDIS_URL has been used as the store since it was last copied to the database at RIENDA_DATABASE_URL, which would not know of the effects that ran there.",
      "Stop every service and run `rienda store copy` again. If the database is the true record, empty the Redis.",
    );
  }
}

function notCopied(message: string, remedy: string): RiendaError {
  return new RiendaError("store_not_copied", message, remedy);
}

/** After a restore into a new database, the witness names the old one too, but nothing writes to that any more. */
async function refuseIfOtherIsInUse(
  own: string,
  before: { database: string; lastWriteAt: number },
  companion: Companion,
): Promise<void> {
  if (before.database === own) return;
  await delay(WATCH_MS);
  const after = await companion.use();
  if (after?.as !== "witness" || after.database === own || after.lastWriteAt === before.lastWriteAt) return;
  throw new RiendaError(
    "other_store",
    "Services that are running on the Redis at REDIS_URL keep their record in another database than the one at RIENDA_DATABASE_URL. This process would be a second store, and could repeat their effects.",
    "Set RIENDA_DATABASE_URL as they have it. To move to this database, stop them first.",
  );
}
