import type { Job, OwedJob } from "@rienda/core";
import { digest } from "@rienda/protocol";
import type { Snapshot } from "../snapshot.ts";

// Queues, hints and presence only wake and inform. Any of it can be lost at any moment without harm to the record.

export interface TakenJob extends Job {
  /** A worker took this job before and fell silent. */
  redelivered: boolean;
  /** After a hand-off: the task as the commit that owes this job left it, which saves reading it. */
  snapshot?: Snapshot | undefined;
}

export interface SentJob extends OwedJob {
  /** The job was handed off to a process that has since fallen silent, so it counts as redelivered. */
  wasLost?: boolean;
}

/** A handler returns this to give its slot back, and get the job again shortly. */
export const LATER = Symbol("later");
export const LATER_MS = 200;

/** Adds jitter, so that postponed jobs do not return together. It comes from the id, so simulations replay. */
export function laterMs(jobId: string): number {
  return LATER_MS + (Number.parseInt(digest(jobId).slice(0, 8), 16) % LATER_MS);
}

/** Disposing of a consumer stops it taking jobs, and waits for the jobs that it has. */
export interface Consumer extends AsyncDisposable {
  ready: Promise<unknown>;
  hasFreeSlot(): boolean;
  /** Lends a free slot to a hand-off. The consumer takes one job fewer until the result is disposed of. */
  lendSlot(): Disposable;
}

export interface QueueDepth {
  waiting: number;
  active: number;
  delayed: number;
  lagSeconds: number;
}

export interface QueuePort {
  /**
   * A job is dropped if one with the same subject and `seq` is still queued or running. Owners are served round-robin,
   * each with their oldest job, and an owner who had no job waiting goes next.
   */
  send(jobs: SentJob[], now: number): Promise<void>;
  /** A job whose handler throws is dropped, and left to the sweeper. */
  consume(queue: string, concurrency: number, handle: (job: TakenJob) => Promise<unknown>): Consumer;
  depth(queue: string): Promise<QueueDepth>;
  /** Whether every consumer can hear of new jobs. */
  readonly isListening: boolean;
}

/** Gets the message, or `undefined` after a break in the connection, when any number may have been missed. */
export type Listener = (message: string | undefined) => void;

export interface Subscription extends Disposable {
  /** Settles once no later message can be missed. */
  ready: Promise<unknown>;
}

/** Says that something changed, never what is true: subscribe first, then read, and read again on every hint. */
export interface HintPort {
  publish(channel: string, message: string): void;
  subscribe(channel: string, listener: Listener): Subscription;
  /** `false` if the adapter cannot tell. */
  hasListeners(channel: string): Promise<boolean>;
}

export const channels = {
  /** The message is the task's status after a commit. */
  task: (id: string): string => `changed:${id}`,
  /** Like `task`, but only when the task stops being busy, so that a long poll is not woken by every commit. */
  rested: (id: string): string => `rested:${id}`,
  text: (id: string): string => `text:${id}`,
  /** Carries the id of each task that was cancelled or failed, so that work for it can stop. */
  halted: "halted",
  /** Carries the id of each task whose running effects are to be told to stop. */
  aborted: "aborted",
  /** Carries the id of each approval, question or effect in doubt that a commit opened, changed or ended. */
  requests: "requests",
  /** Carries each draft that waits for a tool worker to try loading it. */
  trials: "trials",
  /** Carries the id of each worker's request for the key that all workers share. */
  workerKey: "worker-key",
};

/** Groups whose members expire after `forMs` unless they join again. */
export interface PresencePort {
  join(group: string, member: string, forMs: number): Promise<void>;
  /** Says whether the member was in the group. */
  leave(group: string, member: string): Promise<boolean>;
  members(group: string): Promise<string[]>;
}
