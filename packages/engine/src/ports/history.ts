// A store cannot tell by itself that it has gone back in time. So it counts the writes of each writer, and whoever was
// told a count can later check that the store still has it.

/** What a write relies on: that it reaches the server which its writer checked, and that no earlier write is missing. */
export interface Stamp {
  /** A process takes a new name each time that it has checked the store, so a count is never reached a second time. */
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
  /** Changes whenever another server, or another run of the same one, has the store. */
  server: string;
  /** Stays the same through restarts and failovers, but not in a restored dump. Empty if the store cannot tell. */
  database: string;
  /** Names the promotion that made this server the primary, where a replica can always lag. Otherwise empty. */
  promotion: string;
  writers: (WriteCount & { hasStopped: boolean })[];
}

/** A second place that remembers the counts, so that they outlive the processes that were told them. */
export interface WitnessPort {
  /** Resolves with all the counts that it has. From then on it refuses those of any other server. */
  follow(store: Pick<Survey, "server" | "database">): Promise<WriteCount[]>;
  /** Resolves with `false`, having noted nothing, if it follows another server. */
  note(store: Pick<Survey, "server" | "database">, count: WriteCount): Promise<boolean>;
  forget(writers: string[]): Promise<void>;
}

export interface HistoryPort {
  /** A replica counts as away, since it may lack what it has yet to receive. */
  survey(): Promise<Survey>;
  /** A write that stores nothing but its count. `isLast` marks its writer as having stopped, for good. */
  stamp(stamp: Stamp, isLast: boolean): Promise<WriteCount | typeof STALE_STAMP>;
  forget(writers: string[]): Promise<void>;
  readonly witness?: WitnessPort;
}
