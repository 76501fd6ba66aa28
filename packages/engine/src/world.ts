import {
  bucketsNeeded,
  type Command,
  claimants,
  type Controls as InForce,
  keysNeeded,
  type Tallies,
  type TaskState,
  threadOf,
  type World,
} from "@rienda/core";
import type { QuotaSubject } from "@rienda/core/quotas";
import type { TaskSpec } from "@rienda/protocol";
import type { TaskPort } from "./ports/tasks.ts";
import { type Snapshot, timeOf } from "./snapshot.ts";
import type { Controls } from "./store/controls.ts";
import type { RollCall } from "./store/roll-call.ts";

/** A read of a task that may not exist. */
export type Basis = Omit<Snapshot, "state"> & { state: TaskState | undefined };

export function hasTick(commands: Command[]): boolean {
  return commands.some(({ type }) => type === "tick");
}

export function quotaSubjectOf({
  owner,
  agent,
  metadata,
}: Pick<TaskSpec, "owner" | "agent" | "metadata">): QuotaSubject {
  return { owner, agent: agent?.name ?? null, metadata };
}

/**
 * Reads what these commands need to know of other tasks. Most need nothing, and cost no request.
 * `undefined` means that the pauses and quotas which went with this read of the task are no longer to be had.
 */
export async function worldFor(
  sources: { tasks: TaskPort; controls: Controls; rollCall: RollCall },
  basis: Basis,
  commands: Command[],
): Promise<(World & { tallies: Tallies; controls: InForce }) | undefined> {
  const { state } = basis;
  const task = state ?? commands.find((command) => command.type === "create")?.spec;
  if (!task) throw new Error("A task that does not exist can only be created.");
  const controls = await sources.controls.of(quotaSubjectOf(task), timeOf(basis), basis.catalogVersion);
  if (controls.version !== basis.catalogVersion) return undefined;
  const keys = [...keysNeeded(state, commands)];
  const buckets = [...bucketsNeeded(commands, controls.allowances)];
  // Only a tick takes a task out of a line, because only a tick sends the jobs that were owed before it.
  const isTick = hasTick(commands);
  const thread = isTick && state?.isInLine ? threadOf(state) : null;
  const line = thread ? { thread, taskId: task.id } : undefined;
  const awaited = isTick ? state?.awaitedPlace?.line : undefined;
  const front = awaited ? controls.allowances.find(({ running }) => running?.line === awaited)?.running : undefined;
  const lostWorkers = isTick ? await sources.rollCall.lost(claimants(state)) : [];

  const askedAt = timeOf(basis);
  const limits = buckets.map(([bucket, windowMs]) => ({ bucket, since: askedAt - windowMs }));
  const mustLook = line || front || limits.length > 0 || keys.some((key) => !basis.holders.has(key));
  const found = mustLook ? await sources.tasks.look({ keys, limits, line, front }) : undefined;
  const earlier = line && found?.firstInLine === line.taskId ? found.earlier : undefined;
  const earlierTasks = earlier && (await Promise.all(earlier.map((id) => sources.tasks.read(id))));
  return {
    now: timeOf(basis),
    holders: found?.holders ?? new Map(keys.map((key) => [key, basis.holders.get(key) ?? null])),
    tallies: new Map(
      buckets.map(([bucket, windowMs], index) => [
        bucket,
        { windowMs, stored: found?.used[index] ?? 0, added: 0, ceiling: null },
      ]),
    ),
    earlier,
    earlierSteerers: earlierTasks?.flatMap((stored) => stored.state?.steeredBy ?? []),
    admittedTo: !front || found?.front.includes(task.id) ? awaited : undefined,
    controls,
    lostWorkers,
  };
}
