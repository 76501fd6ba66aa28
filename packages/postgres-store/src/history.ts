import {
  type HistoryPort,
  STALE_STAMP,
  type Stamp,
  type Survey,
  type WitnessPort,
  type WriteCount,
} from "@rienda/engine/ports";
import type { Database } from "./database.ts";

interface Work {
  isLast?: boolean;
  locks?: string[];
  /** A JSON array of rows. */
  commits?: string;
}

/** One transaction, which counts as one write. `taken` says which of its commits met their conditions. */
export async function stamped(
  database: Database,
  { writer, server, count }: Stamp,
  { isLast = false, locks, commits }: Work,
): Promise<{ counted: WriteCount | typeof STALE_STAMP; taken: boolean[] }> {
  const [row] = await database.query<{ answer: { taken: boolean[]; count: number; at: number } | null }>(
    "select rienda.stamped($1, $2, $3, $4, $5, $6) as answer",
    [writer, server, count, isLast, locks, commits],
  );
  if (!row?.answer) return { counted: STALE_STAMP, taken: [] };
  const { taken, ...counted } = row.answer;
  return { counted: { writer, ...counted }, taken };
}

export function historyPort(database: Database, witness: WitnessPort): HistoryPort {
  return {
    async survey() {
      const [row] = await database.query<{ survey: Survey }>("select rienda.survey() as survey");
      return (row as { survey: Survey }).survey;
    },
    stamp: async (stamp, isLast) => (await stamped(database, stamp, { isLast })).counted,
    async forget(writers) {
      await database.query("delete from rienda.writers where writer = any ($1)", [writers]);
    },
    witness,
  };
}
