import {
  childrenIn,
  type EffectRecord,
  FORMAT,
  ledgerKey,
  mintTaskId,
  type Note,
  reduced,
  type TaskState,
  taskIdOf,
  withoutResultsOf,
} from "@rienda/core";
import { retentionStartOf } from "@rienda/engine/commit";
import type { Adapter, Clock, Deletion } from "@rienda/engine/ports";
import type { Files } from "@rienda/engine/store/files";
import { currentEffect, decode } from "@rienda/engine/store/format";
import type { Records } from "@rienda/engine/store/records";
import { isFound, termsOf } from "@rienda/engine/store/search";
import { digest, iso, type JsonObject } from "@rienda/protocol";
import type { ErasureResult, ErasureView } from "@rienda/protocol/api";
import type { Deliveries } from "./deliveries.ts";

export interface ErasureOrder {
  /** A task's id, or values that its metadata must all have. */
  of: string | JsonObject;
  ledger: "keep" | "erase";
  dryRun: boolean;
  by: string;
}

/** What became of a task that matched. */
type Fate = "erased" | "open" | "gone";

/** Each has its whole journal in memory for a moment. */
const TASKS_AT_ONCE = 20;

/**
 * Erases tasks on request, a few at a time, and holds only their ids. Whatever leads to a task's data goes last, so an
 * erasure that is cut short is finished by asking again.
 */
export class Erasures {
  readonly #adapter: Adapter;
  readonly #clock: Clock;
  readonly #records: Records;
  readonly #deliveries: Deliveries;
  readonly #files: Files;

  constructor(
    { adapter, clock }: { adapter: Adapter; clock: Clock },
    records: Records,
    deliveries: Deliveries,
    files: Files,
  ) {
    this.#files = files;
    this.#adapter = adapter;
    this.#clock = clock;
    this.#records = records;
    this.#deliveries = deliveries;
  }

  /** The record of every erasure, in no particular order. */
  async all(): Promise<ErasureView[]> {
    return [...(await this.#adapter.documents.all("erasure"))].map(
      ([id, text]) => decode<{ erasure: ErasureView }>(text, id).erasure,
    );
  }

  async erase(order: ErasureOrder): Promise<ErasureResult> {
    const fates = new Map<string, Fate>();
    const idsThatAre = (fate: Fate): string[] => [...fates].flatMap(([id, found]) => (found === fate ? id : []));
    const { by, ledger, dryRun } = order;
    const entry = { id: mintTaskId().replace("task", "era"), by, ledger, count: 0, createdAt: iso(this.#clock.now()) };
    const settle = async (taskIds: string[], fateOf: (taskId: string) => Promise<Fate>): Promise<void> => {
      const before = entry.count;
      const attempts = taskIds.map(async (taskId) => {
        const fate = await fateOf(taskId);
        fates.set(taskId, fate);
        if (fate === "erased") entry.count++;
      });
      const failure = (await Promise.allSettled(attempts)).find((attempt) => attempt.status === "rejected");
      if (entry.count > before && !dryRun) await this.#record(entry);
      if (failure) throw failure.reason;
    };

    if (!dryRun) await this.#record(entry);
    for await (const taskIds of this.#matching(order.of)) {
      const unseen = [...new Set(taskIds)].filter((taskId) => !fates.has(taskId));
      await settle(unseen, (taskId) => this.#eraseStored(taskId, order));
    }
    const gone = idsThatAre("gone");
    const hadNotes = await this.#eraseNotesOf(new Set(gone), order);
    for (let start = 0; start < gone.length; start += TASKS_AT_ONCE) {
      await settle(gone.slice(start, start + TASKS_AT_ONCE), async (taskId) =>
        (await this.#eraseRemains(taskId, order)) || hadNotes.has(taskId) ? "erased" : "gone",
      );
    }
    return { erased: idsThatAre("erased"), open: idsThatAre("open") };
  }

  /** It names neither the tasks nor the metadata, which may be the very data that was to go. */
  #record(erasure: ErasureView): Promise<void> {
    const text = JSON.stringify({ format: FORMAT, erasure });
    return this.#adapter.documents.write([{ kind: "erasure", id: erasure.id, text }]);
  }

  async *#matching(of: ErasureOrder["of"]): AsyncGenerator<string[]> {
    if (typeof of === "string") {
      if (taskIdOf(of) === of) yield* this.#treeOf(of);
      return;
    }
    const terms = termsOf("metadata", of);
    if (terms.length === 0) throw new Error("An erasure that names no value would match every task.");
    const query = { where: {}, search: { terms }, order: "oldest" as const, limit: TASKS_AT_ONCE };
    for await (const tasks of this.#records.pages("tasks", query)) yield tasks.map(({ id }) => id);
    // Once retention has deleted a task, only its effects and its notes have its metadata.
    for await (const effects of this.#records.pages("effects", query)) yield effects.map(({ taskId }) => taskId);
    const visible = ({ metadata }: Note): boolean =>
      isFound({ terms: termsOf("metadata", metadata), text: "" }, { terms });
    for await (const notes of this.#records.pages("notes", { where: {}, visible, limit: TASKS_AT_ONCE }))
      yield notes.map(({ taskId }) => taskId);
  }

  /** A sub-agent was told what its parent knew, so it goes too, and first. An open task keeps those below it. */
  async *#treeOf(taskId: string): AsyncGenerator<string[]> {
    const state = await this.#records.get("tasks", taskId);
    if (state?.usedBelow && retentionStartOf(state) !== null) {
      const { events } = await this.#adapter.tasks.journal(taskId, 0);
      for (const childId of childrenIn(events)) yield* this.#treeOf(childId);
    }
    yield [taskId];
  }

  async #eraseStored(taskId: string, order: ErasureOrder): Promise<Fate> {
    for (;;) {
      const state = await this.#records.get("tasks", taskId);
      if (!state) return "gone";
      if (retentionStartOf(state) === null) return "open";
      if (order.dryRun) return "erased";
      await this.#records.eraseNotes(await this.#notesOf(taskId));
      if (await this.#delete(await this.#deletionOf(taskId, state, order))) return "erased";
    }
  }

  /** Of a task that was deleted earlier. Says whether anything was left that the order covers. */
  async #eraseRemains(taskId: string, order: ErasureOrder): Promise<boolean> {
    const deletion = await this.#deletionOf(taskId, undefined, order);
    const isLeft =
      deletion.holders.length > 0 ||
      (order.ledger === "erase" && deletion.records.effects.some(({ erased }) => !erased)) ||
      (await this.#records.list("deliveries", { where: { taskId }, limit: 1 })).data.length > 0;
    if (isLeft && !order.dryRun) await this.#delete(deletion);
    return isLeft;
  }

  async #delete(deletion: Deletion): Promise<boolean> {
    await this.#deliveries.eraseOf(deletion.taskId);
    if (!(await this.#files.detach(deletion.state, () => this.#adapter.tasks.delete(deletion)))) return false;
    await this.#deliveries.bar(deletion.taskId);
    return true;
  }

  async #deletionOf(taskId: string, state: TaskState | undefined, { ledger }: ErasureOrder): Promise<Deletion> {
    const records = await this.#adapter.records.ofTask(taskId);
    const effects = await Promise.all(records.effects.map((effect) => currentEffect(this.#adapter.records, effect)));
    const keep = ledger === "erase" ? effects.map(reduced) : effects;
    return { taskId, state, records, keep, holders: await this.#holdersOf(effects) };
  }

  /** A key outlasts even the ledger, so its copy of a result goes now, whatever becomes of the effect. */
  async #holdersOf(effects: EffectRecord[]): Promise<Deletion["holders"]> {
    const keys = new Set(effects.flatMap(({ tool, key }) => (key === null ? [] : ledgerKey(tool, key))));
    const effectIds = new Set(effects.map(({ id }) => id));
    const { holders } = await this.#adapter.tasks.look({ keys: [...keys] });
    return [...holders].flatMap(([key, was]) => {
      const now = was && withoutResultsOf(effectIds, was);
      return was && now && digest(now) !== digest(was) ? { key, was, now } : [];
    });
  }

  async #notesOf(taskId: string): Promise<Note[]> {
    const { events } = await this.#adapter.tasks.journal(taskId, 0);
    const ids = events.flatMap((event) => (event.type === "memory.saved" ? event.data.noteId : []));
    const notes = await Promise.all(ids.map((id) => this.#records.get("notes", id)));
    return notes.filter((note) => note !== undefined);
  }

  /** With no journal to name them, they are looked for among all notes, once. Gives the tasks that had any. */
  async #eraseNotesOf(taskIds: Set<string>, { dryRun }: ErasureOrder): Promise<Set<string>> {
    const writers = new Set<string>();
    if (taskIds.size === 0) return writers;
    const visible = ({ taskId }: Note): boolean => taskIds.has(taskId);
    for await (const notes of this.#records.pages("notes", { where: {}, visible, limit: 200 })) {
      for (const { taskId } of notes) writers.add(taskId);
      if (!dryRun) await this.#records.eraseNotes(notes);
    }
    return writers;
  }
}
