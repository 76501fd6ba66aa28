import { nextTimeMark, waitedMs } from "@rienda/core";
import { type Snapshot, timeOf } from "./snapshot.ts";
import type { Store } from "./store/store.ts";

/** Timers are capped at one length, because Node keeps timers of equal length in one list, which is far cheaper. */
const LOOK_AGAIN_MS = 10_000;

/**
 * Enforces the time budget while a worker has a task's job, counting from the read `taken`. The sweeper cannot do this,
 * because it does not know whether a job is running or is still in its queue.
 */
export function watchTime({ tasks, clock }: Store, taken: Snapshot): Disposable {
  let timer: Disposable | undefined;
  let isOver = false;
  function watch(snapshot: Snapshot): void {
    const mark = nextTimeMark(snapshot.state);
    if (mark === null || isOver) return;
    const ms = mark + waitedMs(snapshot.state, taken.now) - timeOf(snapshot) + 1;
    timer = clock.after(Math.max(0, Math.min(ms, LOOK_AGAIN_MS)), () => {
      if (ms > LOOK_AGAIN_MS) return watch(snapshot);
      tasks.execute(taken.state.id, { type: "tick" }, taken).then(
        (after) => after && watch(after),
        () => {},
      );
    });
  }
  watch(taken);
  return {
    [Symbol.dispose]() {
      isOver = true;
      timer?.[Symbol.dispose]();
    },
  };
}
