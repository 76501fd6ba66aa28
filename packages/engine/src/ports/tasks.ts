import type { EffectRecord, KeyHolder, Share, SharedValue, TaskState } from "@rienda/core";
import type { TaskEvent } from "@rienda/protocol";
import type { STALE_STAMP, Stamp, WriteCount } from "./history.ts";
import type { Notification } from "./outbox.ts";
import type { RecordChange, TaskRecords } from "./records.ts";

/** A task as it is stored, in whatever format, with what the store knew at that moment. */
export interface StoredTask {
  state: TaskState | undefined;
  /** By the store's clock, which is the one that every process shares. */
  now: number;
  /** The `catalog-version` document, read along with the task to save a round trip. */
  configVersion: string;
}

/** What a decision needs to know of other tasks. */
export interface Inquiry {
  keys?: string[];
  /** A store may forget the shares up to `since`, so a later inquiry must not go further back. */
  limits?: { bucket: string; since: number }[];
  /** Asks whether the task is first in its thread's line. */
  line?: { thread: string; taskId: string } | undefined;
  /** Asks which tasks have the places of a quota's line, and how long such lines are. */
  front?: { line: string; places: number } | undefined;
  lengthsOf?: string[];
  idempotencyKey?: string | undefined;
}

export interface Surroundings<Value = KeyHolder> {
  /** For each key that was asked about. A value that has expired may still be given. */
  sharedKeys: ReadonlyMap<string, Value | null>;
  /** For each limit, in order: the units reserved after `since`. */
  used: number[];
  /** The first task in that line, and if it is this one, the last MAX_EARLIER_TASKS to have left it, oldest first. */
  firstInLine: string | null;
  earlier: string[];
  front: string[];
  lengths: number[];
  /** The task that has the idempotency key. */
  idempotentTask: string | null;
}

/** What must still be true when a commit lands. */
interface Conditions {
  /** The journal's length and last hash; 0 and "" if the task must not exist. After a failover, a length proves nothing. */
  seq: number;
  head: string;
  sharedKeys: ReadonlyMap<string, SharedValue | null>;
  /** Limits that must not have grown past these sums. */
  ceilings: { bucket: string; since: number; units: number }[];
  /** The `catalog-version` document, which changes with the pauses, the quotas and the tools. */
  configVersion?: string;
}

/**
 * A thread's line has one place, and a quota's has many. A task that joins or stays becomes due at once if it has a
 * place. When one leaves, the task that is then in the last place does.
 */
export interface LineMove {
  line: string;
  places: number;
  move: "join" | "leave" | "stay";
}

/** One change to one task, with everything that follows from it. An adapter stores all of it or none, and adds nothing. */
export interface Commit {
  /** Minted before sending, so that a driver's resend after a lost reply is recognised. */
  id: string;
  taskId: string;
  conditions: Conditions;
  /** To append to the journal. With none, the stored state stays as it is. */
  events: TaskEvent[];
  state: TaskState;
  records: RecordChange[];
  /** Keys that change hands. Every other task that watches one of them becomes due at once. */
  sharedKeys: ReadonlyMap<string, SharedValue | null>;
  watch: string[];
  unwatch: string[];
  /** In order. Reserving twice for one call counts once. */
  shares: Share[];
  lines: LineMove[];
  /** `take` is a conflict unless the key is with the task `from` (null: with none). `free` spares another task's. */
  idempotency: { take: string; from: string | null } | { free: string } | null;
  /** When the sweeper must next look at the task. */
  dueAt: number | null;
  /** A task that has been woken stays due, since this commit did not look at what may have woken it. */
  keepsWakeUp?: true;
  /** From when its retention runs; null while it must be kept. Left out if that has not changed. */
  finishedAt?: number | null;
  notifications: Notification[];
  totals: { date: string; figure: string; amount: number }[];
  /** To publish once the commit is durable. */
  hints: { channel: string; message: string }[];
}

/**
 * A finished task to delete, with all that is stored of it and its waiting notifications, all or none. The keys of its
 * effects stay, to stop them being repeated.
 */
export interface Deletion {
  taskId: string;
  /** As it was read. The task is spared if it has changed since; with none, if it exists, and otherwise what is left of it goes. */
  state: TaskState | undefined;
  records: TaskRecords;
  /** Effects, whole or reduced, that are stored and listed again after everything of the task is deleted. */
  keep: EffectRecord[];
  /** Each is replaced if it still equals `was`. Nobody is woken, and its expiry stays. */
  holders: { key: string; was: KeyHolder; now: KeyHolder }[];
}

export interface TaskPort {
  read(taskId: string): Promise<StoredTask>;
  /** The events after `afterSeq`, oldest first, and their stored size. */
  journal(taskId: string, afterSeq: number, count?: number): Promise<{ events: TaskEvent[]; bytes: number }>;
  look<Value extends SharedValue = KeyHolder>(inquiry: Inquiry): Promise<Surroundings<Value>>;
  /** Resolves once the commit is durable. It writes nothing if its stamp is stale, or a condition no longer holds. */
  commit(commit: Commit, stamp: Stamp): Promise<WriteCount | "conflict" | typeof STALE_STAMP>;
  /** Tasks whose `dueAt`, or `finishedAt`, is at least `ageMs` ago, earliest first. */
  due(schedule: "due" | "finished", ageMs: number, offset: number, count: number): Promise<string[]>;
  /** Makes every task that watches the key due at once. */
  wake(key: string): Promise<void>;
  /** Resolves with `false`, having written nothing, if the task was spared. */
  delete(deletion: Deletion): Promise<boolean>;
}
