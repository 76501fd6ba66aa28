import {
  type HistoryPort,
  latestOf,
  STALE_STAMP,
  type Survey,
  type WitnessPort,
  type WriteCount,
} from "@rienda/engine/ports";
import { RiendaError } from "@rienda/protocol";
import type { Counted } from "./history-scripts.ts";
import { keys } from "./keys.ts";
import type { Scripted } from "./scripts.ts";

export function writeCountOf(writer: string, counted: Counted): WriteCount | typeof STALE_STAMP {
  return counted === -1 ? STALE_STAMP : parsed(writer, counted);
}

function parsed(writer: string, text: string): WriteCount {
  const [count, at] = text.split(" ");
  return { writer, count: Number(count), at: Number(at) };
}

/** The writers in a hash, which is given as a list of each field and its value. */
function writersIn(hash: string[]): Survey["writers"] {
  return hash.flatMap((field, index) => {
    const text = hash[index + 1] ?? "";
    if (index % 2 === 1 || field === "server" || field === "database") return [];
    return { ...parsed(field, text), hasStopped: text.endsWith("stopped") };
  });
}

export function lastWriteIn(hash: Record<string, string>): number {
  return latestOf(writersIn(Object.entries(hash).flat()));
}

/** Used as a store, this Redis would know nothing of the keys, pauses and approvals that are in the database. */
export function besidePostgres(): RiendaError {
  return new RiendaError(
    "other_store",
    "RIENDA_DATABASE_URL is not set, but the services on the Redis at REDIS_URL keep their record in PostgreSQL. This process would be a second store, and could repeat their effects.",
    "Set RIENDA_DATABASE_URL as the other services have it. To start afresh with no PostgreSQL, use an empty Redis.",
  );
}

export function historyPort(redis: Scripted): HistoryPort {
  return {
    async survey() {
      const [[seconds, micros], server, replaced, writers, hasWitness] = await redis.riendaSurvey(keys.writers);
      if (hasWitness) throw besidePostgres();
      const now = Number(seconds) * 1000 + Math.floor(Number(micros) / 1000);
      // A replica that was promoted keeps its old primary's replication id as its second. One that never was has zeros.
      return { now, server, database: "", promotion: replaced.replace(/^0+$/, ""), writers: writersIn(writers) };
    },
    stamp: async ({ writer, server, count }, isLast) =>
      writeCountOf(
        writer,
        await redis.riendaStamp(keys.writers, writer, server, count, ...(isLast ? [" stopped"] : [])),
      ),
    forget: async (writers) => void (await redis.hdel(keys.writers, ...writers)),
  };
}

export function witnessPort(redis: Scripted): WitnessPort {
  return {
    follow: async ({ server, database }) => writersIn(await redis.riendaFollow(keys.witness, server, database)),
    note: async ({ server, database }, { writer, count, at }) =>
      (await redis.riendaWitness(keys.witness, server, database, writer, count, at)) === 1,
    forget: async (writers) => void (await redis.hdel(keys.witness, ...writers)),
  };
}
