import { type CommandOf, memoised } from "@rienda/core";
import { untilAnswered } from "../away.ts";
import type { ServedTool } from "../ports/tools.ts";
import { storeTime } from "../store/store-time.ts";
import type { Executed } from "../tasks.ts";
import type { Attempt } from "./context.ts";
import { type Lost, listSince } from "./former-keys.ts";
import { type Source, standingOf, takeFences } from "./key-fences.ts";

// If a deploy changes the form of a tool's keys, no earlier effect holds a key of the new form. So before a version of a
// tool judges its first call, it takes its fences and runs its `key` on every earlier effect. If another version takes a
// fence meanwhile, this one takes it back, and reads only the effects that it has missed.

/** A process only estimates the store's time when it dates an effect, so a reading starts this much earlier. */
const OVERLAP_MS = 500;
/** A reading counts as long once it has taken this much time. */
const LONG_MS = 1000;

/** What a version knows of the other versions' effects: all, under the standing `stamp`, and else those before `through`. */
interface Known {
  stamp: string;
  /** By `nameOf` a source. */
  through: Record<string, number>;
}

interface Progress {
  /** A later loss of history may undo the work. */
  known?: Known & { historyLostAt: number };
  underWay?: Promise<Lost | undefined> | undefined;
  isLong?: boolean;
}

const progressOf = memoised((_tool: ServedTool): Progress => ({}));

/** Whether the tool is going through much of its ledger. Its other calls should not hold a worker's slots meanwhile. */
export function isRekeying(tool: ServedTool): boolean {
  return progressOf(tool).isLong === true;
}

/** Makes the effects of the tool's other versions known under this version's keys. */
export async function learnFormerKeys(attempt: Attempt): Promise<Lost | undefined> {
  const { snapshot, tool } = attempt;
  if (tool.keyVersion === undefined || (await knownAt(attempt, snapshot.configVersion))) return undefined;
  return await catchUpOnce(attempt);
}

/** Commits a judgement, on a config version under which the tool has its fences and knows every earlier effect. */
export async function commitBehindFences(attempt: Attempt, judge: CommandOf<"judge">): Promise<Executed | undefined> {
  const { worker, snapshot, tool } = attempt;
  const { tasks, catalog } = worker.store;
  if (tool.keyVersion === undefined) return await tasks.execute(snapshot.state.id, judge, snapshot);
  for (;;) {
    let known: Known | undefined;
    const executed = await tasks.execute(
      snapshot.state.id,
      async (configVersion) => {
        known = await knownAt(attempt, configVersion);
        const keyFamily = (await catalog.tools(configVersion)).keyFamilies.get(attempt.call.tool);
        return known ? { ...judge, keyFamily } : { type: "tick" };
      },
      snapshot,
    );
    if (!executed) return undefined;
    if (known) {
      // The fences were still this version's at that time, so it need never read its own effects.
      for (const source of Object.keys(known.through)) known.through[source] = executed.now;
      return executed;
    }
    const lost = await catchUpOnce(attempt);
    const { toolCallId, seq } = judge;
    if (lost) return await tasks.execute(snapshot.state.id, { type: "loseRunner", toolCallId, seq, reason: lost.lost });
  }
}

/** `undefined` unless the version may claim effects under this config version. */
async function knownAt(attempt: Attempt, configVersion: string): Promise<Known | undefined> {
  const { catalog, controls } = attempt.worker.store;
  const { toMove, stamp } = standingOf(attempt, await catalog.tools(configVersion));
  const { historyLostAt } = await controls.inForce(configVersion);
  const { known } = progressOf(attempt.tool);
  return toMove.size === 0 && known?.stamp === stamp && known.historyLostAt === historyLostAt ? known : undefined;
}

/** The calls of one version share the work. */
function catchUpOnce(attempt: Attempt): Promise<Lost | undefined> {
  const progress = progressOf(attempt.tool);
  progress.underWay ??= untilAnswered(attempt.worker.store, () => catchUp(attempt, progress)).finally(() =>
    Object.assign(progress, { underWay: undefined, isLong: false }),
  );
  return progress.underWay;
}

function nameOf({ tool, scopes }: Source): string {
  return [tool, ...scopes].join(" ");
}

async function catchUp(attempt: Attempt, progress: Progress): Promise<Lost | undefined> {
  const { worker, call, tool } = attempt;
  const { adapter, catalog, clock, controls } = worker.store;
  await takeFences(attempt);
  const { historyLostAt } = await controls.inForce();
  // The time is read before the fences, so whatever another version claims from here on is dated later.
  const now = await storeTime(adapter);
  const { scope, sources, toMove, stamp } = standingOf(attempt, await catalog.tools());
  if (toMove.size > 0) return undefined;

  const id = `${call.tool} ${tool.keyVersion} ${scope}`;
  const stored = JSON.parse((await adapter.documents.get("rekeyed-through", id)) ?? "null") as Known | null;
  const own = progress.known?.historyLostAt === historyLostAt ? progress.known : undefined;
  const known = { stamp, through: Object.fromEntries(sources.map((source) => [nameOf(source), now])) };
  if (stored?.stamp !== stamp) {
    using _timer = clock.after(LONG_MS, () => Object.assign(progress, { isLong: true }));
    for (const source of sources) {
      const through = Math.max(stored?.through[nameOf(source)] ?? 0, own?.through[nameOf(source)] ?? 0);
      const lost = await listSince({ ...attempt, scope }, source, Math.max(0, through - OVERLAP_MS));
      if (lost) return lost;
    }
    // This spares a restart and the other replicas the same work.
    await adapter.documents.write([{ kind: "rekeyed-through", id, text: JSON.stringify(known) }]);
  }
  progress.known = { ...known, historyLostAt };
  return undefined;
}
