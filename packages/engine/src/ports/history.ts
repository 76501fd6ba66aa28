// A store cannot tell by itself that it has gone back in time. So it counts the writes of each writer, and whoever was
// told a count can later check that the store still has it.

/** What a write relies on: that it reaches the server which its writer checked, and that no earlier write is missing. */
export interface Stamp {
  /** A process takes a new writer name after each check of the store, so no writer reaches a count twice. */
  writer: string;
  server: string;
  /** The highest count that the store has acknowledged to this writer. */
  count: number;
}

/** How many writes a writer had made, and the store's time at the last of them. */
export interface WriteCount {
  writer: string;
  count: number;
  at: number;
}

/** The answer to a write whose stamp no longer holds. Nothing was written. */
export const STALE_STAMP = "stale stamp";

/** What a store says of itself, at one moment. */
export interface Survey {
  now: number;
  /** Changes whenever the store moves to another server, or its server restarts. */
  server: string;
  /** Stays the same through restarts and failovers, but not in a restored dump. Empty if the store cannot tell. */
  database: string;
  /** Identifies the promotion that made this server the primary, if replicas may lag. Otherwise it is empty. */
  promotion: string;
  writers: (WriteCount & { hasStopped: boolean })[];
}

/** A second system that keeps the write counts, so that a loss is noticed even after every process restarts. */
export interface WitnessPort {
  /** Resolves with all the witness's counts. From then on the witness refuses counts from any other server. */
  follow(store: Pick<Survey, "server" | "database">): Promise<WriteCount[]>;
  /** Stores a count. Resolves with `false`, having stored nothing, if the witness follows another server. */
  note(store: Pick<Survey, "server" | "database">, count: WriteCount): Promise<boolean>;
  forget(writers: string[]): Promise<void>;
}

export interface HistoryPort {
  /** A replica counts as unavailable, since it may be behind its primary. */
  survey(): Promise<Survey>;
  /** A write that stores nothing but its count. `isLast` marks its writer as having stopped, for good. */
  stamp(stamp: Stamp, isLast: boolean): Promise<WriteCount | typeof STALE_STAMP>;
  forget(writers: string[]): Promise<void>;
  readonly witness?: WitnessPort;
}
