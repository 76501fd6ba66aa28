import {
  actEntry,
  FORMAT,
  fateEntries,
  type LogEntry,
  mintTaskId,
  type Note,
  type RecordSubject,
  reduced,
  subjectOf,
  subjectOfRecord,
  type TaskState,
  taskIdOf,
  type WebhookDelivery,
} from "@rienda/core";
import type { Store } from "@rienda/engine";
import { erasureDeed } from "@rienda/engine/ledger-log/entries";
import type { Deletion } from "@rienda/engine/ports";
import { newConfigVersion } from "@rienda/engine/store/catalog";
import { currentEffects, decode } from "@rienda/engine/store/format";
import { isFound, termsOf } from "@rienda/engine/store/search";
import { storeTime } from "@rienda/engine/store/store-time";
import { treeList } from "@rienda/engine/store/tree-lists";
import { type Actor, iso, type Json, type JsonObject } from "@rienda/protocol";
import type { ErasureResult, ErasureView } from "@rienda/protocol/api";
import { Copies, dropResults, holdersWithout } from "./copies.ts";
import type { Deliveries } from "./deliveries.ts";
import { Grants } from "./grants.ts";
import type { People } from "./people.ts";
import { type Erased, unlistQuotaValues } from "./quota-values.ts";
import { announceRemoval } from "./removals.ts";
import { sparingKey } from "./spent-keys.ts";
import { finishOf, idsIn, notesOf, readTree, rootIdOf, type Tree } from "./trees.ts";

export interface ErasureOrder extends Actor {
  /** A task's id, or values that its metadata must all have. */
  of: string | JsonObject;
  ledger: "keep" | "erase";
  dryRun: boolean;
}

type Stores = Store & { deliveries: Deliveries; people: People };

/** Each has a whole journal in memory for a moment. */
const TREES_AT_ONCE = 20;

/** Erases trees of tasks on request, and keeps the record of who asked. */
export class Erasures {
  readonly #store: Stores;

  constructor(store: Stores) {
    this.#store = store;
  }

  /** The record of every erasure, in no particular order. */
  async all(): Promise<ErasureView[]> {
    return [...(await this.#store.adapter.documents.all("erasure"))].map(
      ([id, text]) => decode<{ erasure: ErasureView }>(text, id).erasure,
    );
  }

  async erase(order: ErasureOrder): Promise<ErasureResult> {
    return new Erasure(this.#store, order, iso(await storeTime(this.#store.adapter))).run();
  }
}

/**
 * One request, which takes a few trees at a time and holds only ids. Whatever leads to a task's data goes last, so an
 * erasure that is cut short is finished by asking again.
 */
class Erasure {
  readonly #store: Stores;
  readonly #order: ErasureOrder;
  readonly #entry: Omit<ErasureView, "count">;
  readonly #erased = new Set<string>();
  readonly #open = new Set<string>();
  /** Tasks that were deleted before this request, of trees that it erases. */
  readonly #gone = new Set<string>();
  /** The top tasks of the trees of which no task is left. */
  readonly #cleared = new Set<string>();
  /** Those of them that have a stored list of their tasks. */
  readonly #listed = new Set<string>();
  /** The trees of which a late callback has kept an effect. The next erasure needs their lists. */
  readonly #leftRoots = new Set<string>();
  readonly #owners = new Set<string>();
  /** When each tree that is to go had finished, by its top task. */
  readonly #doomed = new Map<string, number>();
  readonly #copies: Copies;

  constructor(store: Stores, order: ErasureOrder, createdAt: string) {
    this.#store = store;
    this.#order = order;
    this.#copies = new Copies(store);
    this.#entry = { id: mintTaskId().replace("task", "era"), by: order.by, ledger: order.ledger, createdAt };
  }

  async run(): Promise<ErasureResult> {
    await this.#record({ logEntry: actEntry(erasureDeed(this.#entry, this.#order.credential), this.#entry.createdAt) });
    const goneIds = await this.#cutOff();
    await this.#eraseCopies();
    // For a task that was deleted earlier, its notes may be the only way in. So they go only once no open task holds it up.
    const isFree = (id: string): boolean => goneIds.has(id) && !this.#copies.heldRoots.has(goneIds.get(id) ?? "");
    if (goneIds.size > 0 && (await this.#eraseNotesOfGone(isFree))) await this.#eraseCopies();

    await this.#eraseTrees();
    await this.#each([...this.#gone], (taskId) => this.#eraseRemains(taskId));
    if (!this.#order.dryRun) {
      // An undo that read its effect before the deletion is either stored by now, or fails on the new version.
      await this.#renewVersion();
      await this.#eraseTrees();
    }
    await this.#unlistQuotaValues({ subjects: [], taskIds: [] });
    await this.#finish();
    return { erased: [...this.#erased], open: [...new Set([...this.#open, ...this.#copies.openHolders])] };
  }

  /**
   * Finds the trees, and takes away their notes and their keys' results, so that no task can take a new copy. Gives the
   * top task of each of their tasks that was deleted earlier.
   */
  async #cutOff(): Promise<Map<string, string>> {
    const [seen, goneIds] = [new Set<string>(), new Map<string, string>()];
    for await (const taskIds of this.#matching()) {
      const rootIds = await Promise.all(taskIds.filter((id) => !seen.has(id)).map((id) => rootIdOf(this.#store, id)));
      const unseen = new Set(rootIds).difference(seen);
      for (const tree of await Promise.all([...unseen].map((rootId) => readTree(this.#store, rootId)))) {
        for (const id of idsIn(tree)) seen.add(id);
        const finishedAt = finishOf(tree);
        if (finishedAt === null) {
          for (const { id } of tree.stored) this.#open.add(id);
          continue;
        }
        this.#doomed.set(tree.rootId, finishedAt);
        for (const id of tree.goneIds) goneIds.set(id, tree.rootId);
        await this.#copies.addSource(tree);
        for (const id of this.#order.dryRun ? [] : idsIn(tree)) {
          await this.#store.records.eraseNotes(await notesOf(this.#store, id));
          await dropResults(this.#store, (await this.#store.records.ofTask(id)).effects);
        }
      }
    }
    return goneIds;
  }

  async #eraseCopies(): Promise<void> {
    // A step that read a note before it went is either stored by now, or reads the notes again on the new version.
    await this.#renewVersion();
    await this.#copies.erase(this.#order.dryRun);
  }

  /** A new config version also makes every orchestrator read its threads' earlier tasks again. */
  async #renewVersion(): Promise<void> {
    if (!this.#order.dryRun) await this.#store.adapter.documents.write([newConfigVersion()]);
  }

  async #eraseTrees(): Promise<void> {
    const rootIds = [...this.#doomed.keys()];
    for (let start = 0; start < rootIds.length; start += TREES_AT_ONCE) {
      const read = await Promise.all(
        rootIds.slice(start, start + TREES_AT_ONCE).map((id) => readTree(this.#store, id)),
      );
      const trees = read.filter(({ rootId, stored }) => stored.length > 0 || !this.#cleared.has(rootId));
      const closed = trees.filter((tree) => this.#mayGo(tree));
      const doomed = { subjects: await this.#subjectsOf(closed), taskIds: closed.flatMap(idsIn) };
      await this.#revokeGrantsOf(doomed.taskIds);
      // Before, because only the tasks lead to their values. After, because a task's last commit may list its own late.
      await this.#unlistQuotaValues(doomed);
      await this.#each(trees, (tree) => this.#eraseTree(tree));
      await this.#unlistQuotaValues(doomed);
    }
  }

  /** A task that was resumed since the search for copies may have left new ones. An undo leaves none. */
  #mayGo(tree: Tree): boolean {
    const searchedAt = this.#doomed.get(tree.rootId) ?? 0;
    const hasRunSince = tree.stored.some(({ resumes, finishedAt }) => resumes > 0 && (finishedAt ?? 0) > searchedAt);
    return finishOf(tree) !== null && !hasRunSince && !this.#copies.heldRoots.has(tree.rootId);
  }

  /** The record counts what has gone even if some of the work fails. */
  async #each<Item>(items: Item[], work: (item: Item) => Promise<string[]>): Promise<void> {
    for (let start = 0; start < items.length; start += TREES_AT_ONCE) {
      const attempts = await Promise.allSettled(items.slice(start, start + TREES_AT_ONCE).map(work));
      for (const attempt of attempts)
        if (attempt.status === "fulfilled") for (const id of attempt.value) this.#erased.add(id);
      await this.#record();
      for (const attempt of attempts) if (attempt.status === "rejected") throw attempt.reason;
    }
  }

  /** It names neither the tasks nor the metadata, which may be the very data that was to go. */
  async #record(act?: { logEntry: LogEntry }): Promise<void> {
    if (this.#order.dryRun) return;
    const text = JSON.stringify({ format: FORMAT, erasure: { ...this.#entry, count: this.#erased.size } });
    await this.#store.adapter.documents.write([{ kind: "erasure", id: this.#entry.id, text, ...act }]);
  }

  async *#matching(): AsyncGenerator<string[]> {
    const [{ records }, { of }] = [this.#store, this.#order];
    if (typeof of === "string") {
      if (taskIdOf(of) === of) yield [of];
      return;
    }
    const terms = termsOf("metadata", of);
    if (terms.length === 0) throw new Error("An erasure that names no value would match every task.");
    const all = { where: {}, order: "oldest" as const, limit: TREES_AT_ONCE };
    for await (const tasks of records.pages("tasks", { ...all, search: { terms } })) yield tasks.map(({ id }) => id);

    // Once retention has deleted a task, only its effects, its notes and its deliveries have its metadata.
    const matches = ({ metadata }: { metadata?: Json }): boolean =>
      isFound({ terms: termsOf("metadata", metadata), text: "" }, { terms });
    const carries = ({ data }: WebhookDelivery): boolean => matches(Object(data));
    for (const pages of [
      records.pages("effects", { ...all, search: { terms } }),
      records.pages("notes", { ...all, visible: matches }),
      records.pages("deliveries", { ...all, visible: carries }),
    ])
      for await (const page of pages) yield page.flatMap(({ taskId }) => taskId ?? []);
  }

  async #subjectsOf(trees: Tree[]): Promise<RecordSubject[]> {
    const subjects: RecordSubject[] = trees.flatMap(({ stored }) => stored.map(subjectOf));
    for (const taskId of trees.flatMap(({ goneIds }) => goneIds))
      subjects.push(...(await this.#store.records.ofTask(taskId)).effects.map(subjectOfRecord));
    for (const { owner } of subjects) this.#owners.add(owner);
    return subjects;
  }

  /** Once its approval is gone, nobody could see which calls a grant covers. */
  async #revokeGrantsOf(taskIds: string[]): Promise<void> {
    const { by, credential, dryRun } = this.#order;
    if (dryRun) return;
    const grants = new Grants(this.#store);
    const made = (await grants.all()).filter(({ approvalId }) => taskIds.includes(taskIdOf(approvalId) ?? ""));
    await grants.revoke(made, { by, credential }, "task_erased");
  }

  async #unlistQuotaValues(doomed: Omit<Erased, "metadata">): Promise<void> {
    const { of, dryRun } = this.#order;
    if (!dryRun) await unlistQuotaValues(this.#store, { ...doomed, metadata: typeof of === "string" ? {} : of });
  }

  /** Gives the tasks that it deleted, each before the one that it stems from. */
  async #eraseTree(first: Tree): Promise<string[]> {
    const { of, dryRun } = this.#order;
    const deleted: string[] = [];
    // It is read again until nothing is left, because a task can be resumed, or an undo asked for, meanwhile.
    for (let tree = first; ; tree = await readTree(this.#store, tree.rootId)) {
      if (!this.#mayGo(tree)) {
        for (const id of tree.stored.length > 0 ? tree.stored.map(({ id }) => id) : [tree.rootId]) this.#open.add(id);
        this.#doomed.delete(tree.rootId);
        return deleted;
      }
      if (dryRun) deleted.push(...tree.stored.map(({ id }) => id).reverse());
      if (dryRun || tree.stored.length === 0) {
        for (const id of tree.goneIds) if (!deleted.includes(id)) this.#gone.add(id);
        this.#cleared.add(tree.rootId);
        if (idsIn(tree).length > 1) this.#listed.add(tree.rootId);
        return deleted;
      }
      await this.#store.adapter.documents.write(treeList(tree.rootId, idsIn(tree)));
      // If the request names a task below the top, that is its only way to the rest, and so goes last.
      const isTheWayIn = ({ id }: TaskState): number => Number(id === of && id !== tree.rootId);
      for (const state of tree.stored.toSorted((a, b) => isTheWayIn(a) - isTheWayIn(b))) {
        const deletion = await this.#deletionOf(state.id, await sparingKey(this.#store, tree, state));
        if (!(await this.#delete(deletion))) break;
        deleted.unshift(state.id);
      }
    }
  }

  /** With no journal to name them, they are looked for among all notes, once. Gives whether there were any. */
  async #eraseNotesOfGone(isDoomed: (taskId: string) => boolean): Promise<boolean> {
    const { records } = this.#store;
    const visible = ({ taskId }: Note): boolean => isDoomed(taskId);
    for await (const notes of records.pages("notes", { where: {}, visible, limit: 200 })) {
      if (!this.#order.dryRun) await records.eraseNotes(notes);
      for (const { taskId } of notes) this.#erased.add(taskId);
    }
    return this.#erased.size > 0;
  }

  /** Of a task that was deleted earlier. Gives its id if anything was left that the order covers. */
  async #eraseRemains(taskId: string): Promise<string[]> {
    const { ledger, dryRun } = this.#order;
    const deletion = await this.#deletionOf(taskId, undefined);
    const isLeft =
      deletion.holders.length > 0 ||
      (ledger === "erase" && deletion.records.effects.some(({ erased }) => !erased)) ||
      (await this.#store.records.list("deliveries", { where: { taskId }, limit: 1 })).data.length > 0;
    const adopters =
      isLeft && !dryRun ? [...(await announceRemoval(this.#store, deletion.records.effects)).values()] : [];
    for (const id of adopters) this.#open.add(id);
    if (adopters.length > 0) {
      this.#leftRoots.add(await rootIdOf(this.#store, taskId));
      return [];
    }
    // Even with nothing left, a delivery may be on its way to the store.
    if (!dryRun) await (isLeft ? this.#delete(deletion) : this.#store.deliveries.bar(taskId));
    return isLeft ? [taskId] : [];
  }

  async #finish(): Promise<void> {
    const { adapter, people } = this.#store;
    if (this.#order.dryRun) return;
    await adapter.dropOriginal?.();
    if (this.#order.ledger === "keep") return;
    for (const owner of this.#owners) await people.forgetIfUnused(owner);
    await adapter.documents.write(
      [...this.#listed.difference(this.#leftRoots)].map((id) => ({ kind: "tree", id, text: null })),
    );
  }

  async #delete(deletion: Deletion): Promise<boolean> {
    const { adapter, deliveries, files } = this.#store;
    await deliveries.eraseOf(deletion.taskId);
    if (!(await files.detach(deletion.state, () => adapter.tasks.delete(deletion)))) return false;
    await deliveries.bar(deletion.taskId);
    return true;
  }

  async #deletionOf(taskId: string, state: TaskState | undefined): Promise<Deletion> {
    const { adapter } = this.#store;
    const records = await adapter.records.ofTask(taskId);
    const effects = await currentEffects(adapter, records.effects);
    const keep = this.#order.ledger === "erase" ? effects.map(reduced) : effects;
    const fates = { stored: records.effects, kept: keep, cause: "task_erased" as const };
    const logEntries = fateEntries(fates, Date.parse(this.#entry.createdAt));
    return { taskId, state, records, keep, holders: await holdersWithout(this.#store, effects), logEntries };
  }
}
