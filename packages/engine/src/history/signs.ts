import type { LossSign, RecordedLoss } from "@rienda/protocol";
import type { Survey, WriteCount } from "../ports/history.ts";

/** A write count is checked for this long. The store keeps it twice as long, so a missing one means a loss. */
export const COUNTS_MATTER_MS = 7 * 86_400_000;

/** The store's identity when a process last checked it. */
export type Noted = Pick<Survey, "database" | "promotion">;

export interface Evidence {
  survey: Survey;
  /** `undefined` for a store that has never been used, and so has nothing to lose. */
  noted: Noted | undefined;
  losses: RecordedLoss[];
  /** The write counts that the store acknowledged to this process, and those of all processes from the witness. */
  own: WriteCount[];
  witnessed: WriteCount[];
  leaseMs: number;
  /** How long running services may leave the store unwritten before it looks like a restored copy. */
  longestSilenceMs: number;
}

export interface Finding {
  signs: LossSign[];
  /** The time of the last write that the store is known to have kept; 0 if there is none. */
  since: number;
  /** Later than everything that was stored or acknowledged, even if the store's clock has been set back since. */
  noticedAt: number;
}

export function writerName(process: string, era: number): string {
  return `${process} ${era}`;
}

export function latestOf(counts: readonly { at: number }[]): number {
  return counts.reduce((latest, { at }) => Math.max(latest, at), 0);
}

/** Tasks from before this time may have done more than their journals say. 0 if no history was ever lost. */
export function historyLostAt(losses: readonly RecordedLoss[]): number {
  return lastNoticedAt(losses.filter(({ ended }) => !ended?.nothingLost));
}

function lastNoticedAt(losses: readonly RecordedLoss[]): number {
  return Math.max(0, ...losses.map(({ noticedAt }) => Date.parse(noticedAt)));
}

export function isKept({ writers }: Survey, { writer, count }: WriteCount): boolean {
  return writers.some((stored) => stored.writer === writer && stored.count >= count);
}

/** The signs that the store has lost history, leaving out those that a recorded loss already explains. */
export function findSigns(evidence: Evidence): Finding {
  const { survey, noted, losses, own, witnessed } = evidence;
  const lastWriteAt = latestOf(survey.writers);
  const explainedUntil = Math.max(historyLostAt(losses), lastWriteAt - COUNTS_MATTER_MS);
  const missing = [...own, ...witnessed].filter((count) => count.at >= explainedUntil && !isKept(survey, count));
  const seen: Record<Exclude<LossSign, "declared">, boolean> = {
    promoted: noted !== undefined && survey.promotion !== "" && survey.promotion !== noted.promotion,
    behind: missing.length > 0,
    other_database: Boolean(noted?.database) && survey.database !== noted?.database,
    silence: isLongSilent(evidence, lastWriteAt),
  };
  // A writer that lost nothing may have written since the loss, so only the writers that lost writes can date it.
  const cutShort = survey.writers.filter(({ writer }) => missing.some((count) => count.writer === writer));
  return {
    signs: Object.entries(seen).flatMap(([sign, isSeen]) => (isSeen ? (sign as LossSign) : [])),
    since: latestOf(cutShort) || lastWriteAt,
    noticedAt: Math.max(survey.now, lastWriteAt, latestOf(missing), lastNoticedAt(losses)) + 1,
  };
}

/** Whether the store looks like a restored backup: its writers fell silent long ago, without a clean stop. */
function isLongSilent({ survey, losses, own, leaseMs, longestSilenceMs }: Evidence, lastWriteAt: number): boolean {
  if (survey.now - lastWriteAt <= longestSilenceMs || lastNoticedAt(losses) > lastWriteAt) return false;
  // This process made the last writes itself and has kept running, so the silence was an outage of the store.
  if (latestOf(own) >= lastWriteAt - leaseMs) return false;
  const byProcess = Map.groupBy(survey.writers, ({ writer }) => writer.split(" ")[0]);
  return [...byProcess.values()].some(
    (writers) => latestOf(writers) >= lastWriteAt - leaseMs && !writers.some(({ hasStopped }) => hasStopped),
  );
}
