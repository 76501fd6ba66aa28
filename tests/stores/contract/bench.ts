import {
  type Command,
  callId,
  decide,
  FORMAT,
  type KeyHolder,
  mintTaskId,
  mintToken,
  type Share,
  type TaskState,
  type WebhookDelivery,
} from "@rienda/core";
import { commitOf } from "@rienda/engine/commit";
import type { Adapter, Collection, Commit, Deletion, Listed, Scan, Stamp } from "@rienda/engine/ports";
import type { Intent, JsonObject, TaskSpec } from "@rienda/protocol";
import { expect, type TestAPI } from "vitest";
import {
  completeStep,
  intent,
  type Judged,
  judgement,
  LEASE_MS,
  taskSpec,
  terms,
} from "../../../packages/core/test/builders.ts";

/** Two adapters on one store that holds nothing yet, as two processes would have them. */
export interface Pair {
  one: Adapter;
  other: Adapter;
}

export type ContractTest = TestAPI<Pair>;

export const HOUR_MS = 3_600_000;
/** A race is run this often, since any one round may happen to go in turn. */
export const ROUNDS = 20;

function commitFor(before: TaskState | undefined, command: Command, now: number): Commit {
  const plan = decide(before, [{ command }], { now, randomness: "", keys: new Map() });
  // These commits are built without reading the store, so a test adds the conditions and the wake-ups that it is about.
  const {
    conditions,
    keepsWakeUp: _keepsWakeUp,
    ...commit
  } = commitOf({ ...plan, now, allowances: [], configVersion: "" }, LEASE_MS);
  return { ...commit, conditions: { seq: conditions.seq, head: conditions.head, sharedKeys: new Map(), ceilings: [] } };
}

/** The engine's commit of a new task. */
export function creation(spec: Partial<TaskSpec> = {}, now = Date.now()): Commit {
  return commitFor(undefined, { type: "create", spec: { ...taskSpec(""), id: mintTaskId(), ...spec } }, now);
}

/** The engine's commit of a command, to follow that one. */
export function following({ state }: Commit, command: Command, now = Date.now()): Commit {
  return commitFor(state, command, now);
}

export function cancellation(latest: Commit, by = "shop", now = Date.now()): Commit {
  return following(latest, { type: "cancel", by }, now);
}

/** A commit with no events, which leaves the task off the schedule unless `more` says otherwise. */
export function eventless(latest: Commit, more: Partial<Commit> = {}): Commit {
  const { seq, head } = latest.state;
  return {
    ...{ id: mintToken(), taskId: latest.taskId, state: latest.state, events: [], records: [] },
    ...{
      conditions: { seq, head, sharedKeys: new Map(), ceilings: [] },
      sharedKeys: new Map(),
      watch: [],
      unwatch: [],
    },
    ...{ shares: [], lines: [], idempotency: null, dueAt: null, notifications: [], totals: [], hints: [] },
    ...more,
  };
}

/** The line that a commit joins or leaves. */
export function lineOf({ lines }: Commit): string {
  return lines[0]?.line ?? "";
}

export function relyingOn(commit: Commit, conditions: Partial<Commit["conditions"]>): Commit {
  return { ...commit, conditions: { ...commit.conditions, ...conditions } };
}

const stamps = new WeakMap<Adapter, Stamp>();

/** Gives an adapter a writer of its own, as a process has once it has checked the store. */
export async function opened(adapter: Adapter): Promise<Stamp> {
  await adapter.open();
  const stamp = { writer: mintToken(), server: (await adapter.history.survey()).server, count: 0 };
  stamps.set(adapter, stamp);
  return stamp;
}

/** Whether the commit is taken. Any refusal must be a conflict. */
export async function isTaken(adapter: Adapter, commit: Commit): Promise<boolean> {
  const answer = await adapter.tasks.commit(commit, stamps.get(adapter) ?? (await opened(adapter)));
  expect(answer).not.toBe("stale stamp");
  return answer !== "conflict";
}

/** Stores commits in turn, none of which may be refused, and returns the last. */
export async function land(adapter: Adapter, ...commits: [...Commit[], Commit]): Promise<Commit> {
  for (const commit of commits) expect(await isTaken(adapter, commit)).toBe(true);
  return commits.at(-1) as Commit;
}

/** Sends two commits at once, one through each adapter. Which leaves first changes with the round. */
export async function race({ one, other }: Pair, round: number, a: Commit, b: Commit): Promise<boolean[]> {
  if (round % 2 === 0) return Promise.all([isTaken(one, a), isTaken(other, b)]);
  return (await Promise.all([isTaken(one, b), isTaken(other, a)])).reverse();
}

/** A step whose model asks for these calls. */
export function asking(latest: Commit, calls: Partial<Intent>[], now = Date.now()): Commit {
  const { id, usage, turn } = latest.state;
  const intents = calls.map((call, at) => ({ ...intent(callId(id, usage.steps + 1, at), "refund", { at }), ...call }));
  return following(latest, completeStep(turn?.seq ?? 0, intents), now);
}

function owedCall({ state }: Commit, phase: string): { toolCallId: string; seq: number } {
  const call = state.calls.find((candidate) => candidate.phase === phase);
  if (!call) throw new Error(`No call is ${phase}.`);
  return { toolCallId: call.id, seq: call.seq };
}

/** Judges the first call that is ready. An allowed one is claimed with the token `try`. */
export function judging(latest: Commit, how: Judged = {}, now = Date.now()): Commit {
  const claim = { judgement: judgement(how), terms: terms("try", { timeoutMs: HOUR_MS }) };
  return following(latest, { type: "judge", ...owedCall(latest, "ready"), ...claim }, now);
}

function parking(latest: Commit): Commit {
  return following(latest, { type: "park", ...owedCall(latest, "gated") });
}

/** Settles the first effect that is running. */
function settling(latest: Commit, value: JsonObject = {}): Commit {
  const effectId = latest.state.effects[0]?.id ?? "";
  const outcome = { kind: "returned", value } as const;
  return following(latest, { type: "reportEffect", effectId, token: "try", outcome, durationMs: 1 });
}

/** A task with a done effect, a pending approval, a question and a note, each of which holds `text`. */
export function busyTask(spec: Partial<TaskSpec> = {}, text = "text"): [...Commit[], Commit] {
  const created = creation(spec);
  const toolCallId = callId(created.taskId, 1, 3);
  const change = {
    type: "memory.saved",
    data: { noteId: toolCallId.replace("call", "mem"), toolCallId, text },
  } as const;
  const asked = asking(created, [
    { args: { text } },
    { args: { text, again: true } },
    { route: { to: "person", question: text } },
    { route: { to: "rienda", observed: { isError: false, observation: "saved" }, change } },
  ]);
  const claimed = judging(asked);
  const settled = settling(claimed, { text });
  const gated = judging(settled, { decision: "ask", more: { facts: { text } } });
  return [created, asked, claimed, settled, gated, parking(gated)];
}

/** The latest version of each record that these commits write. */
export function written<C extends Collection>(collection: C, commits: Commit[]): Listed[C][] {
  const records = commits.flatMap(({ records }) => records.filter((change) => change.collection === collection));
  return [...new Map(records.map(({ after }) => [after?.id, after as Listed[C]])).values()];
}

/** Deletes a task that was read in this state, keeping nothing unless `more` says so. */
export async function deleteTask(
  { tasks, records }: Adapter,
  { taskId, state }: Pick<Deletion, "taskId" | "state">,
  more: Partial<Deletion> = {},
): Promise<boolean> {
  return tasks.delete({
    taskId,
    state,
    records: more.records ?? (await records.ofTask(taskId)),
    keep: [],
    holders: [],
    ...more,
  });
}

export function holder(effectId: string, more: Partial<KeyHolder> = {}): KeyHolder {
  return { effectId, status: "running", result: null, expiresAt: null, ...more };
}

export function share(toolCallId: string, units: number, more: Partial<Share> = {}): Share {
  return { move: "reserve", bucket: "bucket", toolCallId, units, at: Date.now(), windowMs: HOUR_MS, ...more };
}

export function delivery(taskId: string, seq: number, more: Partial<WebhookDelivery> = {}): WebhookDelivery {
  const { endpoint = "1" } = more;
  const now = Date.now();
  return {
    ...{ format: FORMAT, id: `${taskId.replace("task", "msg")}_${seq}_${endpoint}`, endpoint, target: "https://shop" },
    ...{ type: "task.cancelled", taskId, subject: taskId, timestamp: new Date(now).toISOString(), data: {} },
    ...{ status: "pending", attempts: [], failures: 0, since: now, createdAt: now, nextAttemptAt: now - HOUR_MS },
    ...more,
  };
}

export function dueNow({ tasks }: Adapter): Promise<string[]> {
  return tasks.due("due", 0, 0, 1000);
}

export async function usedOf({ tasks }: Adapter, since = Date.now() - HOUR_MS, bucket = "bucket"): Promise<number> {
  return (await tasks.look({ limits: [{ bucket, since }] })).used[0] ?? Number.NaN;
}

/** Follows a scan's cursors to its end. */
export async function scanAll<C extends Collection>(
  adapter: Adapter,
  collection: C,
  scan: Partial<Scan> = {},
): Promise<Listed[C][]> {
  const page = await adapter.records.scan(collection, { where: [], order: "oldest", count: 3, ...scan });
  if (page.next === null) return page.records;
  return [...page.records, ...(await scanAll(adapter, collection, { ...scan, after: page.next }))];
}

export function idsOf(records: { id: string }[]): string[] {
  return records.map(({ id }) => id);
}

export const QUIET = { info: (): void => {}, warn: (): void => {}, error: (): void => {} };
