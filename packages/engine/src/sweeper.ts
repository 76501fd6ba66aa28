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
/** Far enough to reach past the tasks that are being stepped over. */
const SCHEDULE_HEAD = 10 * BATCH;

/** Applies timers that have run out, and sends again whatever an overdue task is owed. */
export function sweeper(store: Store): Duty {
  const tick = async (taskId: string): Promise<void> => {
    if (!(await store.tasks.execute(taskId, { type: "tick" }))) await unschedule(store.adapter, "due", taskId);
  };
  const overdue = (offset: number): Promise<string[]> => store.adapter.tasks.due("due", 0, offset, BATCH);
  return { name: "sweeper", everyMs: Math.min(200, store.leaseMs / 5), runOnce: workThrough(store, overdue, tick) };
}

/** Takes a task that does not exist, as after it was deleted by hand, off the schedules. Its effects stay as they are. */
export async function unschedule(
  { tasks, records }: Adapter,
  schedule: "due" | "finished",
  taskId: string,
): Promise<void> {
  const left = await records.ofTask(taskId);
  // Nearly always someone has just deleted it properly. To store its effects again could then undo an erasure of them.
  if (left.effects.length > 0 && !(await tasks.due(schedule, 0, 0, SCHEDULE_HEAD)).includes(taskId)) return;
  await tasks.delete({ taskId, state: undefined, records: left, keep: left.effects, holders: [] });
}

/** Handling a task takes it off the list. One that cannot be handled is stepped over, and logged once. */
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
