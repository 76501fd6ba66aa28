import { type EffectRecord, mintTaskId, Shared, type SharedValue } from "@rienda/core";
import { emptyCommit } from "../commit.ts";
import type { Writer } from "../history/writer.ts";
import type { TaskPort } from "../ports/tasks.ts";

/** On PostgreSQL a commit takes one lock for each key that it relies on, and a server has only a few thousand. */
export const EFFECTS_PER_UPDATE = 100;

export type Keyed = EffectRecord & { key: string };

/** Changes shared keys in a commit of no task. Which keys `update` reads must not depend on their values. */
export async function updateSharedKeys(
  tasks: TaskPort,
  writer: Writer,
  update: (shared: Shared) => void,
): Promise<void> {
  for (;;) {
    const [taskId, { era }] = [mintTaskId(), writer];
    const { now } = await tasks.read(taskId);
    const updatedOn = (keys: ReadonlyMap<string, SharedValue | null>): Shared => {
      const shared = new Shared({ keys }, now);
      update(shared);
      return shared;
    };
    const { reliedOn, changed } = updatedOn((await tasks.look({ keys: updatedOn(new Map()).unread.keys })).sharedKeys);
    const empty = emptyCommit(taskId);
    const commit = { ...empty, conditions: { ...empty.conditions, sharedKeys: reliedOn }, sharedKeys: changed };
    if (changed.size === 0 || (await writer.commit(commit, era))) return;
  }
}
