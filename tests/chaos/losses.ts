/** One time that the store was made to go back: a failover to a replica that lagged, or a restored backup. */
export interface Loss {
  /** All that was acknowledged before this time was kept. */
  wholeUntil: number;
  /** Nothing that was written between this time and `at` was kept. */
  cutAt: number;
  /** The old server was dead by this time, and the new one did not serve yet. */
  at: number;
  /** No request under a claim from before the loss reaches the bank after this time. */
  quietAt: number;
  /** The standby was not made to lag, so it may have had everything. */
  mayBeNothing?: boolean;
}

/** A pause that Rienda put on by itself, from its creation until its DELETE was first sent. */
export interface OwnPause extends Span {
  id: string;
  signs: string[];
}

/** From when a request was first sent until it was answered. The store committed it somewhere in between. */
export interface Span {
  from: number;
  until: number;
}

/** The loss that may have taken back what a request committed. */
export function lossDuring({ from, until }: Span, losses: readonly Loss[]): Loss | undefined {
  return losses.find(({ wholeUntil, at }) => until >= wholeUntil && from <= at);
}

/** A replica or a backup that gets no more of the store's writes. */
export interface Copy extends Pick<Loss, "wholeUntil" | "cutAt"> {
  /** Makes it the store, once the primary has been killed. */
  takeOver(): Promise<void>;
}
