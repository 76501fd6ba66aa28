import { messageOf } from "@rienda/protocol";
import type { Adapter } from "./ports/adapter.ts";
import type { Store } from "./store/store.ts";

/** Background work that is done again and again, never twice at once. */
export interface Duty {
  name: string;
  everyMs: number;
  runOnce(): Promise<void>;
}

export const BATCH = 100;
/** How much of a schedule `unschedule` searches: enough to get past the tasks that `workThrough` skips. */
const SCHEDULE_HEAD = 10 * BATCH;

/** Applies timers that have run out, and sends again whatever an overdue task is owed. */
export function sweeper(store: Store): Duty {
  const tick = async (taskId: string): Promise<void> => {
    if (!(await store.tasks.execute(taskId, { type: "tick" }))) await unschedule(store.adapter, "due", taskId);
  };
  const overdue = (offset: number): Promise<string[]> => store.adapter.tasks.due("due", 0, offset, BATCH);
  return { name: "sweeper", everyMs: Math.min(200, store.leaseMs / 5), runOnce: workThrough(store, overdue, tick) };
}

/** Removes a missing task, such as one that was deleted by hand, from the schedules. Its effects are kept. */
export async function unschedule(
  { tasks, records }: Adapter,
  schedule: "due" | "finished",
  taskId: string,
): Promise<void> {
  const left = await records.ofTask(taskId);
  // If the task has left the schedule, it was deleted normally. Storing its effects again could undo an erasure.
  if (left.effects.length > 0 && !(await tasks.due(schedule, 0, 0, SCHEDULE_HEAD)).includes(taskId)) return;
  await tasks.delete({ taskId, state: undefined, records: left, keep: left.effects, holders: [] });
}

/** Handles tasks until the list is empty. `handle` must unlist its task. A failure is skipped and logged once. */
export function workThrough(
  { log }: Store,
  list: (offset: number) => Promise<string[]>,
  handle: (taskId: string) => Promise<void>,
): () => Promise<void> {
  const logged = new Set<string>();
  return async () => {
    let skipped = 0;
    for (let taskIds = await list(0); taskIds.length > 0; taskIds = await list(skipped)) {
      const attempts = taskIds.map((taskId) =>
        handle(taskId).catch((error: unknown) => {
          skipped++;
          if (!logged.has(taskId)) log.error({ taskId, reason: messageOf(error) }, "A task was passed over.");
          logged.add(taskId);
        }),
      );
      await Promise.all(attempts);
      if (taskIds.length < BATCH) return;
    }
  };
}
