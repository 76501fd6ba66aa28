/** The `by` of the pause that Rienda puts on by itself. */
export const BY_RIENDA = "rienda";

export const LOSS_SIGNS = ["promoted", "behind", "other_database", "silence", "declared"] as const;

/** One way in which Rienda learns that its store may have gone back in time. */
export type LossSign = (typeof LOSS_SIGNS)[number];

/** What Rienda saw, and what an operator has to look into. */
export interface LostHistory {
  signs: LossSign[];
  /** The last write that the store is known to have kept. `null` if it has none to go by. */
  since: string | null;
  /** The tasks that were unfinished when Rienda noticed, oldest first: up to 1,000 of `openTaskCount`. */
  openTasks: string[];
  openTaskCount: number;
  /** The only sign is a silence, which a long outage leaves too. */
  mayBeNothing: boolean;
}

/** One loss as the store records it, for good. `id` is that of its pause. */
export interface RecordedLoss extends LostHistory {
  id: string;
  reason: string;
  noticedAt: string;
  ended: { by: string; at: string; nothingLost: boolean } | null;
}
