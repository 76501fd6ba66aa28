import {
  type Allowance,
  claimants,
  decide,
  mintToken,
  type Order,
  type SharedValue,
  subjectOf,
  type TaskState,
  threadOf,
  type World,
} from "@rienda/core";
import type { Change } from "./commit.ts";
import type { TaskPort } from "./ports/tasks.ts";
import { type Snapshot, timeOf } from "./snapshot.ts";
import type { Controls } from "./store/controls.ts";
import type { RollCall } from "./store/roll-call.ts";

/** A read of a task that may not exist. */
export type Basis = Omit<Snapshot, "state"> & { state: TaskState | undefined };

interface Sources {
  tasks: TaskPort;
  controls: Controls;
  rollCall: RollCall;
}

/**
 * Decides these commands, reading from the store whatever the rules ask for. Most ask for nothing, and cost no request.
 * `undefined` means that the pauses or quotas have changed since the task was read.
 */
export async function decideOn(sources: Sources, basis: Basis, orders: Order[]): Promise<Change | undefined> {
  const { state, configVersion } = basis;
  const task = state ?? orders.flatMap(({ command }) => (command.type === "create" ? command.spec : []))[0];
  if (!task) throw new Error("A task that does not exist can only be created.");
  const controls = await sources.controls.of(subjectOf(task), timeOf(basis), configVersion);
  if (controls.version !== configVersion) return undefined;
  const isTick = orders.some(({ command }) => command.type === "tick");
  const news = state && isTick ? await newsFor(sources, state, controls.allowances) : undefined;

  const [keys, used] = [new Map(basis.keys), new Map<string, number>()];
  for (;;) {
    const now = timeOf(basis);
    const plan = decide(state, orders, { now, randomness: mintToken(), keys, used, controls, ...news });
    if (!plan.unread) return { ...plan, allowances: controls.allowances, configVersion, now };
    const limits = plan.unread.spans.map(({ bucket, windowMs }) => ({ bucket, since: now - windowMs }));
    const found = await sources.tasks.look<SharedValue>({ keys: plan.unread.keys, limits });
    for (const [key, value] of found.sharedKeys) keys.set(key, value);
    for (const [index, { bucket }] of limits.entries()) used.set(bucket, found.used[index] ?? 0);
  }
}

/**
 * Reads whether the task has reached the front of its line, and which of its workers are gone. Only a tick reads this,
 * because a task that leaves a line needs its older jobs sent, and only a tick sends those.
 */
async function newsFor(
  { tasks, rollCall }: Sources,
  state: TaskState,
  allowances: readonly Allowance[],
): Promise<Partial<World>> {
  const thread = state.isInLine ? threadOf(state) : null;
  const line = thread ? { thread, taskId: state.id } : undefined;
  const awaited = state.awaitedPlace?.line;
  const front = awaited ? allowances.find(({ running }) => running?.line === awaited)?.running : undefined;
  const lostWorkers = await rollCall.lost(claimants(state));
  const found = line || front ? await tasks.look({ line, front }) : undefined;
  const earlier = found?.firstInLine === state.id ? found.earlier : undefined;
  const earlierTasks = earlier && (await Promise.all(earlier.map((id) => tasks.read(id))));
  return {
    earlier,
    earlierSteerers: earlierTasks?.flatMap((stored) => stored.state?.steeredBy ?? []),
    admittedTo: !front || found?.front.includes(state.id) ? awaited : undefined,
    lostWorkers,
  };
}
