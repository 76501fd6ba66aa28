import { type CommandOf, memoised } from "@rienda/core";
import { untilAnswered } from "../away.ts";
import { LATER } from "../ports/signals.ts";
import type { ServedTool } from "../ports/tools.ts";
import { storeTime } from "../store/store-time.ts";
import type { Executed } from "../tasks.ts";
import type { Attempt } from "./context.ts";
import { listUnderNewKeys, pagesOf } from "./former-keys.ts";
import { standingOf, takeFences } from "./key-fences.ts";

// If a deploy changes the form of a tool's keys, no earlier effect holds a key of the new form. So before a version of a
// tool judges its first call, it takes its fences and runs its `key` on every earlier effect. If another version takes a
// fence meanwhile, this one takes it back, and reads only the effects that it has missed.

/** A process only estimates the store's time when it dates an effect, so a reading starts this much earlier. */
const OVERLAP_MS = 500;
/** A reading counts as long once it has taken this much time. */
const LONG_MS = 1000;

/** What a version knows of the effects of other versions. */
interface Known {
  /** Under a standing with this stamp, it knows them all. */
  stamp?: string;
  /** For each source, it knows those before this time. */
  through: Record<string, number>;
  /** A later loss of history may undo the work. */
  historyLostAt: number;
}

interface Progress {
  known?: Known;
  underWay?: Promise<typeof LATER | undefined> | undefined;
  isLong?: boolean;
}

const progressOf = memoised((_tool: ServedTool): Progress => ({}));

/** Whether the tool is going through much of its ledger. Its other calls should not hold a worker's slots meanwhile. */
export function isRekeying(tool: ServedTool): boolean {
  return progressOf(tool).isLong === true;
}

/** Makes the effects of the tool's other versions known under this version's keys. */
export async function learnFormerKeys(attempt: Attempt): Promise<typeof LATER | undefined> {
  const { snapshot, tool } = attempt;
  if (tool.keyVersion === undefined || (await knownAt(attempt, snapshot.configVersion))) return undefined;
  return await catchUpOnce(attempt);
}

/** Commits a judgement, on a config version under which the tool has its fences and knows every earlier effect. */
export async function commitBehindFences(
  attempt: Attempt,
  judge: CommandOf<"judge">,
): Promise<Executed | typeof LATER | undefined> {
  const { worker, snapshot, call, tool } = attempt;
  const { tasks, catalog } = worker.store;
  if (tool.keyVersion === undefined) return await tasks.execute(snapshot.state.id, judge, snapshot);
  for (;;) {
    let known: Known | undefined;
    const executed = await tasks.execute(
      snapshot.state.id,
      async (configVersion) => {
        known = await knownAt(attempt, configVersion);
        const keyFamily = (await catalog.tools(configVersion)).keyFamilies.get(call.tool);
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
    if ((await catchUpOnce(attempt)) === LATER) return LATER;
  }
}

/** `undefined` unless the version may claim effects under this config version. */
async function knownAt(attempt: Attempt, configVersion: string): Promise<Known | undefined> {
  const { catalog, controls } = attempt.worker.store;
  const standing = await standingOf(attempt, await catalog.tools(configVersion));
  if (standing === LATER) return undefined;
  const { toMove, stamp } = standing;
  const { historyLostAt } = await controls.inForce(configVersion);
  const { known } = progressOf(attempt.tool);
  return toMove.size === 0 && known?.stamp === stamp && known.historyLostAt === historyLostAt ? known : undefined;
}

/** The calls of one version share the work. */
function catchUpOnce(attempt: Attempt): Promise<typeof LATER | undefined> {
  const progress = progressOf(attempt.tool);
  progress.underWay ??= untilAnswered(attempt.worker.store, () => catchUp(attempt, progress)).finally(() =>
    Object.assign(progress, { underWay: undefined, isLong: false }),
  );
  return progress.underWay;
}

async function catchUp(attempt: Attempt, progress: Progress): Promise<typeof LATER | undefined> {
  const { worker, call } = attempt;
  const { adapter, catalog, clock, controls } = worker.store;
  if ((await takeFences(attempt)) === LATER) return LATER;
  const { historyLostAt } = await controls.inForce();
  // The time is read before the fences, so whatever another version claims from here on is dated later.
  const now = await storeTime(adapter);
  const standing = await standingOf(attempt, await catalog.tools());
  if (standing === LATER) return LATER;
  const { version, scope, sources, toMove, stamp } = standing;
  if (toMove.size > 0) return undefined;

  const id = `${call.tool} ${version} ${scope}`;
  const stored = JSON.parse((await adapter.documents.get("rekeyed-through", id)) ?? "null") as Known | null;
  const earlier = [stored, progress.known].filter((one): one is Known => one?.historyLostAt === historyLostAt);
  const throughOf = (name: string): number => Math.max(0, ...earlier.map(({ through }) => through[name] ?? 0));
  const known: Known = {
    through: Object.fromEntries(sources.map(({ name }) => [name, throughOf(name)])),
    historyLostAt,
  };
  progress.known = known;
  const isKnown = earlier.some((one) => one.stamp === stamp);
  using _timer = clock.after(LONG_MS, () => Object.assign(progress, { isLong: true }));
  for (const source of sources) {
    for await (const page of isKnown ? [] : pagesOf(attempt, source, throughOf(source.name) - OVERLAP_MS)) {
      if ((await listUnderNewKeys(attempt, scope, page)) === LATER) return LATER;
      known.through[source.name] = Math.min(now, page.at(-1)?.createdAt ?? 0);
    }
    known.through[source.name] = now;
  }
  known.stamp = stamp;
  // This spares a restart and the other replicas the same work.
  if (!isKnown) await adapter.documents.write([{ kind: "rekeyed-through", id, text: JSON.stringify(known) }]);
  return undefined;
}
