import type { LogEntry } from "@rienda/core";

/** The kinds that `DocumentPort.all` can list. */
export const LISTED_KINDS = [
  "publication",
  "source",
  "switch",
  "api-key",
  "erasure",
  "draft-entry",
  "pause",
  "revoked-grant",
  "lost-history",
  "key-fence",
] as const;
export type ListedKind = (typeof LISTED_KINDS)[number];

/** A `slack-message` has an id that leads to a task, and is deleted with that task. A kind with one document has the id "". */
export type DocumentKind =
  | ListedKind
  | "format"
  | "history"
  | "copied-through"
  | "catalog-version"
  | "quotas"
  | "policy"
  | "agreed-policy"
  | "followed-policy"
  | "counted-limits"
  | "rekeyed-through"
  | "link-key"
  | "event-type"
  | "unsigned-links-until"
  | "ledger-head"
  | "agent"
  | "contract"
  | "secret"
  | "signing-key"
  | "worker-key"
  | "session"
  | "person"
  | "draft"
  | "draft-lock"
  | "trial"
  | "given-up"
  | "delivered"
  | "spent-key"
  | "removal"
  | "erased"
  | "tree"
  | "announcement"
  | "trigger"
  | "settings-file"
  | "slack-message";

export interface DocumentChange {
  kind: DocumentKind;
  id: string;
  /** `null` deletes the document. */
  text: string | null;
  /** `onlyIfNew`, `forMs` and `isChained` cannot be used with LISTED_KINDS. */
  onlyIfNew?: true;
  forMs?: number;
  /** Stores a hash of this text and the previous one, so that a resent write cannot bring back an old value. */
  isChained?: true;
  /** Every task that watches this key becomes due at once. */
  wakes?: string;
  /** The act that this change carries out, for the outbox of the ledger's log. */
  logEntry?: LogEntry;
}

/** Plain texts that belong to no task's journal. */
export interface DocumentPort {
  get(kind: DocumentKind, id: string): Promise<string | undefined>;
  all(kind: ListedKind): Promise<Map<string, string>>;
  /** Writes all of the changes or none. */
  write(changes: DocumentChange[]): Promise<void>;
}

/** The text of a task's document of the kind `erased`, if the task itself was erased, and not only its copies. */
export const ERASED_MARK = "1";
