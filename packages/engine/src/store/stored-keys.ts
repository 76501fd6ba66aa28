import {
  addOwnerToHolder,
  type EffectRecord,
  listSpelling,
  mintTaskId,
  Shared,
  type SharedValue,
  scopeOf,
} from "@rienda/core";
import { emptyCommit } from "../commit.ts";
import type { Writer } from "../history/writer.ts";
import type { Adapter } from "../ports/adapter.ts";
import type { Commit } from "../ports/tasks.ts";

/** On PostgreSQL a commit takes one lock for each key that it relies on, and a server has only a few thousand. */
const EFFECTS_AT_ONCE = 100;

/**
 * Formats 1 and 2 kept each key only under a hash of its exact spelling. This lists the spellings that the ledger still
 * has, so that a similar key finds them, and adds whose result each key holds.
 * It can be run again, and by several services at once.
 */
export async function upgradeStoredKeys({ records, tasks }: Adapter, writer: Writer): Promise<void> {
  let after: string | undefined;
  do {
    const page = await records.scan("effects", { where: [], order: "oldest", after, count: EFFECTS_AT_ONCE });
    await upgradeKeysOf(tasks, writer, page.records);
    after = page.next ?? undefined;
  } while (after);
}

async function upgradeKeysOf(tasks: Adapter["tasks"], writer: Writer, effects: EffectRecord[]): Promise<void> {
  for (;;) {
    const [taskId, { era }] = [mintTaskId(), writer];
    const { now } = await tasks.read(taskId);
    const upgradedOn = (keys: ReadonlyMap<string, SharedValue | null>): Shared => {
      const shared = new Shared({ keys }, now);
      for (const effect of effects) {
        if (effect.key !== null) listSpelling(shared, { tool: scopeOf(effect), key: effect.key });
        // The `owner` of an undo is whoever asked for it, which does not say whose result it is.
        if (!effect.undoes) addOwnerToHolder(shared, effect, effect.owner);
      }
      return shared;
    };
    const shared = upgradedOn((await tasks.look({ keys: upgradedOn(new Map()).unread.keys })).sharedKeys);
    if (shared.changed.size === 0 || (await writer.commit(commitOfKeys(taskId, shared), era))) return;
  }
}

function commitOfKeys(taskId: string, { reliedOn, changed }: Shared): Commit {
  const empty = emptyCommit(taskId);
  return { ...empty, conditions: { ...empty.conditions, sharedKeys: reliedOn }, sharedKeys: changed };
}
