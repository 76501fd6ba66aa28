import type { DocumentPort } from "./documents.ts";
import type { FilePort } from "./files.ts";
import type { HistoryPort, WitnessPort } from "./history.ts";
import type { OutboxPort } from "./outbox.ts";
import type { RecordPort } from "./records.ts";
import type { HintPort, PresencePort, QueuePort } from "./signals.ts";
import type { TaskPort } from "./tasks.ts";

/** While the store is away, a worker's requests `wait` for it, and the API's `fail` at once. */
export type WhenAway = "wait" | "fail";

export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** The ports that only wake and inform, which need not be in the same place as what must last. */
export type Signals = Pick<
  Adapter,
  "queues" | "hints" | "presence" | "isConnected" | "open" | "isUnavailable" | typeof Symbol.dispose
>;

/** The Redis beside a store that has no queues of its own. */
export interface Companion {
  signals: Signals;
  witness: WitnessPort;
  /** What it has been used for: as the witness of a database, as a store that has tasks, or neither. */
  use(): Promise<(({ as: "witness"; database: string } | { as: "store" }) & { lastWriteAt: number }) | undefined>;
}

/** All that the engine asks of the place where things are kept. It can be made while that is away. */
export interface Adapter extends Disposable {
  readonly tasks: TaskPort;
  readonly records: RecordPort;
  readonly outbox: OutboxPort;
  readonly documents: DocumentPort;
  readonly files: FilePort;
  readonly history: HistoryPort;
  readonly queues: QueuePort;
  readonly hints: HintPort;
  readonly presence: PresencePort;
  /** Whether all that can be read is as safe as a commit that was acknowledged. If not, only a commit proves a state. */
  readonly readsAreDurable: boolean;
  readonly isConnected: boolean;
  /** Waits for the store, however long it takes, and throws if the deployment keeps its record elsewhere. */
  open(): Promise<void>;
  /** The settings under which a crash could lose an acknowledged write, and those that cannot be read. */
  undurability(): Promise<{ problems: string[]; remedy: string }>;
  /** Why it takes no new tasks, so that the running ones have room to finish. */
  fullness(): Promise<{ message: string; remedy: string } | undefined>;
  /** Whether an error means that the store is away or refusing for now, rather than that the request was wrong. */
  isUnavailable(error: unknown): boolean;
}
