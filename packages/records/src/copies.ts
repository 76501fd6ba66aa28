import {
  ANY_SOURCE,
  answerIn,
  type EffectRecord,
  ledgerKey,
  mintTaskId,
  type Originals,
  replay,
  subjectOf,
  type TaskState,
  transitions,
  withoutCopies,
  withoutResultsOf,
} from "@rienda/core";
import type { Snapshot, Store } from "@rienda/engine";
import { commitOf } from "@rienda/engine/commit";
import type { Deletion, RecordChange } from "@rienda/engine/ports";
import { chainHash, digest, iso, type Json, standInsOf, type TaskEvent } from "@rienda/protocol";
import type { Deliveries } from "./deliveries.ts";
import { finishOf, idsIn, readTree, type Tree } from "./trees.ts";

type Stores = Store & { deliveries: Deliveries };

function keysOf(effects: EffectRecord[]): string[] {
  const keys = effects.flatMap(({ tool, key, keyScope }) => (key === null ? [] : ledgerKey(keyScope ?? tool, key)));
  return [...new Set(keys)];
}

/** The changes that take these effects' results out of their keys. */
export async function holdersWithout({ adapter }: Store, effects: EffectRecord[]): Promise<Deletion["holders"]> {
  const [keys, effectIds] = [keysOf(effects), new Set(effects.map(({ id }) => id))];
  if (keys.length === 0) return [];
  return [...(await adapter.tasks.look({ keys })).sharedKeys].flatMap(([key, was]) => {
    const now = was && withoutResultsOf(effectIds, was);
    return was && now && digest(now) !== digest(was) ? { key, was, now } : [];
  });
}

/** Makes those changes by themselves, as the deletion of a task that never existed. */
export async function dropResults(store: Store, effects: EffectRecord[]): Promise<void> {
  const holders = await holdersWithout(store, effects);
  const records = { approvals: [], questions: [], effects: [] };
  if (holders.length > 0)
    await store.adapter.tasks.delete({ taskId: mintTaskId(), state: undefined, records, keep: [], holders });
}

/** Finds the copies that other tasks took of some trees' notes and results, and erases them. It holds only ids and hashes. */
export class Copies {
  readonly #store: Stores;
  /** The trees that each name in a state's `copiedFrom` may stand for: a task's id, or a ledger key. */
  readonly #sources = new Map<string, { rootId: string; results: Set<string> }[]>();
  /** The tasks whose copies must stay for now, because their own trees are open. */
  readonly openHolders = new Set<string>();
  /** The trees that those copies are of, by their top tasks. */
  readonly heldRoots = new Set<string>();
  #hasSources = false;

  constructor(store: Stores) {
    this.#store = store;
  }

  async addSource(tree: Tree): Promise<void> {
    for (const id of idsIn(tree)) {
      const { effects } = await this.#store.records.ofTask(id);
      const { events } = await this.#store.tasks.journal(id);
      const reports = [...effects, ...effects.flatMap(({ conflicts }) => conflicts), ...events.map(({ data }) => data)];
      const results = new Set(reports.flatMap((report) => ("result" in report ? digest(report.result) : [])));
      const keys = keysOf(effects);
      for (const name of [id, ...keys])
        this.#sources.set(name, [...(this.#sources.get(name) ?? []), { rootId: tree.rootId, results }]);
      // A task with no journal may have written notes too.
      this.#hasSources ||= keys.length > 0 || events.length === 0 || events.some(({ type }) => type === "memory.saved");
    }
  }

  async erase(dryRun: boolean): Promise<void> {
    if (!this.#hasSources) return;
    const visible = (task: TaskState): boolean =>
      task.copiedFrom?.includes(ANY_SOURCE) || this.#rootsCopiedBy(task).length > 0;
    for await (const tasks of this.#store.records.pages("tasks", { where: {}, visible, order: "oldest", limit: 200 }))
      for (const { id } of tasks) while (!(await this.#eraseIn(id, dryRun)));
  }

  /** A tree's copies of its own text go when it does. */
  #rootsCopiedBy(task: TaskState): string[] {
    const sources = (task.copiedFrom ?? []).flatMap((name) => this.#sources.get(name) ?? []);
    return sources.map(({ rootId }) => rootId).filter((rootId) => rootId !== subjectOf(task).rootId);
  }

  /** In a task and in those above it. Gives `false` if one of them changed meanwhile. */
  async #eraseIn(taskId: string, dryRun: boolean): Promise<boolean> {
    const { tasks, deliveries } = this.#store;
    const own = await tasks.read(taskId);
    if (!own) return true;
    const { rootId } = subjectOf(own.state);
    const sourcesOf = (name: string) => this.#sources.get(name)?.filter((source) => source.rootId !== rootId) ?? [];
    const outputs = new Map<string, Json>();
    const originals: Originals = {
      hasTask: (id) => sourcesOf(id).length > 0,
      hasResult: (key, result) => sourcesOf(key).some(({ results }) => results.has(result)),
      outputs,
    };
    const rewrites: Rewrite[] = [];
    for (const id of [taskId, ...(own.state.heritage?.ancestors.toReversed() ?? [])]) {
      const snapshot = id === taskId ? own : await tasks.read(id);
      if (!snapshot) continue;
      const { events: was } = await tasks.journal(id, 0, snapshot.state.seq);
      const now = withoutCopies(was, originals);
      const ending = now.find((event) => event.type === "task.succeeded");
      const answer = ending ? answerIn(ending) : null;
      if (answer) outputs.set(id, answer.output);
      rewrites.unshift({ snapshot, was, now, answer });
    }
    const changed = rewrites.filter(({ was, now }) => now.some((event, at) => event !== was[at]));
    // A worker of an open task may have the text in memory, and would store it again.
    if (changed.length > 0 && finishOf(await readTree(this.#store, rootId)) === null) {
      const { copiedFrom = [] } = own.state;
      const listed = copiedFrom.includes(ANY_SOURCE) ? replay(rewrites.at(-1)?.was ?? []).at(-1)?.after : own.state;
      for (const held of listed ? this.#rootsCopiedBy(listed) : []) this.heldRoots.add(held);
      this.openHolders.add(taskId);
      return true;
    }
    if (dryRun) return true;
    for (const rewrite of changed) if (!(await commitRewrite(this.#store, rewrite))) return false;
    // Also if nothing changed now, because an earlier erasure may have been cut short here.
    for (const rewrite of rewrites)
      if (changed.includes(rewrite) || rewrite.was.some(({ type }) => type === "copies.erased"))
        await deliveries.renewAnswerOf(rewrite.snapshot.state.id);
    return true;
  }
}

interface Rewrite {
  snapshot: Snapshot;
  /** The whole journal, with its copies and without them. */
  was: TaskEvent[];
  now: TaskEvent[];
  answer: TaskState["answer"];
}

/**
 * A rewritten event keeps its `hash`, so the chain and the log's leaves stay as they are. The same commit appends
 * `copies.erased`, which tells a verifier what those events hash to now.
 */
async function commitRewrite(store: Store, { snapshot, was, now, answer }: Rewrite): Promise<boolean> {
  const { state, configVersion, era } = snapshot;
  const rewritten = now.filter((event, at) => event !== was[at]);
  const earlier = standInsOf(was);
  // Each old hash is worked out again. Copying the stored one would cover up an edit that was made before.
  const hashes = rewritten.map((event) => {
    const previous = was[event.seq - 2]?.hash ?? "";
    const old = chainHash(previous, was[event.seq - 1] ?? event);
    return [chainHash(previous, event), earlier.get(old) ?? old];
  });
  const data = { hashes: Object.fromEntries(hashes) };
  const mark = { seq: state.seq + 1, type: "copies.erased" as const, at: iso(snapshot.now), data };
  const marked = transitions({ ...state, answer }, [{ ...mark, hash: chainHash(state.head, mark) }]);
  const commit = commitOf(
    {
      before: state,
      after: marked[0]?.after ?? state,
      transitions: marked,
      replies: [],
      reliedOn: { keys: new Map(), ceilings: [] },
      changedKeys: new Map(),
      hasReviewedAll: false,
      unread: undefined,
      allowances: [],
      configVersion,
      now: snapshot.now,
    },
    store.leaseMs,
  );
  const observed = rewritten.flatMap((event) => (event.type === "call.observed" ? event.data : []));
  const records = (await store.adapter.records.ofTask(state.id)).approvals.flatMap((before): RecordChange[] => {
    const { observation } = observed.find(({ toolCallId }) => toolCallId === before.toolCallId) ?? {};
    if (observation === undefined || !before.outcome) return [];
    return [{ collection: "approvals", before, after: { ...before, outcome: { isError: false, observation } } }];
  });
  return store.writer.commit({ ...commit, records, rewritten }, era);
}
