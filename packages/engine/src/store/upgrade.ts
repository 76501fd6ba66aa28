import { conflictOf, FORMAT, NO_POLICY, partOfTask, type TaskState, taskIdOf } from "@rienda/core";
import { emptyCommit } from "../commit.ts";
import type { Writer } from "../history/writer.ts";
import { joinLedgerLog } from "../ledger-log/joining.ts";
import type { Adapter } from "../ports/adapter.ts";
import type { DocumentChange } from "../ports/documents.ts";
import type { Listed, RecordChange, Scan, TaskRecords } from "../ports/records.ts";
import { type Decidable, decidedAtOf } from "./decided.ts";
import { currentEffects, lacksEvidence, withStem } from "./format.ts";
import { facetsOf } from "./listing.ts";
import { storeTime } from "./store-time.ts";
import { upgradeStoredKeys } from "./stored-keys.ts";
import { upgradeStoredNotes } from "./stored-notes.ts";
import { storedPages } from "./stored-pages.ts";
import { treeList } from "./tree-lists.ts";

const TASKS_SAMPLED = 20;
const TASKS_AT_ONCE = 100;
const RECORDS_AT_ONCE = 500;
const JOURNALS_AT_ONCE = 20;

/**
 * Brings a store from an older format to this one, and marks it, so that no older release starts on it. Only what an index
 * needs is written: `format.ts` upgrades tasks and their records as they are read. Every step can be run again.
 */
export async function upgradeStore(adapter: Adapter, writer: Writer, format: number): Promise<void> {
  if (format >= FORMAT) return;
  if (format > 0) await upgradeStoredKeys(adapter, writer);
  if (format > 0) await upgradeStoredNotes(adapter, writer);
  if (format > 0) await listStoredConflicts(adapter, writer);
  if (format > 0) await storeEvidence(adapter, writer);
  if (format > 0) await listStoredDecisions(adapter, writer);
  if (format > 0) await joinLedgerLog(adapter);
  if (format === 2) await listStoredTrees(adapter);
  if (format === 2) await listUnfinishedOfTriggers(adapter, writer);
  const files = format > 0 ? await settingsFilesInUse(adapter) : [];
  const text = JSON.stringify({ format: FORMAT });
  const now = String(await storeTime(adapter));
  await adapter.documents.write([
    ...(format > 0 ? [{ kind: "unsigned-links-until", id: "", text: now, onlyIfNew: true } as const] : []),
    ...files.map((id): DocumentChange => ({ kind: "settings-file", id, text })),
    { kind: "format", id: "", text: String(FORMAT) },
  ]);
}

/** Formats 1 and 2 did not index an effect by its conflict, which is how the inbox finds it. */
export async function listStoredConflicts(adapter: Adapter, writer: Writer): Promise<void> {
  for await (const taskId of tasksWith(adapter, "effects", (effect) => conflictOf(effect) !== undefined))
    await storeAgain(adapter, writer, taskId, async ({ effects }) =>
      effects
        .filter(conflictOf)
        .map((after) => ({ collection: "effects", before: { ...after, conflicts: [] }, after })),
    );
}

/** Formats 1 and 2 kept an effect's evidence only in its journal, where neither an index nor the SQL view finds it. */
async function storeEvidence(adapter: Adapter, writer: Writer): Promise<void> {
  const withEvidence: Rewrite = async ({ effects }) => {
    const old = effects.filter(lacksEvidence);
    return (await currentEffects(adapter, old)).map((after, index) => ({
      collection: "effects",
      before: old[index],
      after,
    }));
  };
  await storeAllAgain(adapter, writer, tasksWith(adapter, "effects", lacksEvidence), withEvidence);
}

/** Formats 1 and 2 did not index approvals and questions by the time of their decision, or by its names and notes. */
async function listStoredDecisions(adapter: Adapter, writer: Writer): Promise<void> {
  for (const collection of ["approvals", "questions"] as const) {
    const isOld = (record: Decidable): boolean => record.format < FORMAT && decidedAtOf(record) !== null;
    const listed: Rewrite = async (records) =>
      records[collection]
        .filter(isOld)
        .map((after) => ({ collection, before: { ...after, settledAt: null }, after }) as RecordChange);
    await storeAllAgain(adapter, writer, tasksWith(adapter, collection, isOld), listed);
  }
}

/** Format 2 did not index a trigger's unfinished tasks, which is how its schedule knows to skip a time. */
export async function listUnfinishedOfTriggers(adapter: Adapter, writer: Writer): Promise<void> {
  const isWanted = (task: TaskState): boolean => facetsOf("tasks", task).unfinishedOfTrigger !== null;
  const listed: Rewrite = async (_records, task) => [{ collection: "tasks", before: undefined, after: task }];
  for (const status of ["queued", "running", "waiting"])
    await storeAllAgain(adapter, writer, tasksWith(adapter, "tasks", isWanted, [["status", status]]), listed);
}

async function storeAllAgain(
  adapter: Adapter,
  writer: Writer,
  taskIds: AsyncGenerator<string>,
  rewrite: Rewrite,
): Promise<void> {
  const work = async (): Promise<void> => {
    for await (const taskId of taskIds) await storeAgain(adapter, writer, taskId, rewrite);
  };
  await Promise.all(Array.from({ length: JOURNALS_AT_ONCE }, work));
}

/** A task whose records are far apart in their index can come more than once. */
async function* tasksWith<C extends keyof TaskRecords | "tasks">(
  { records }: Adapter,
  collection: C,
  isWanted: (record: Listed[C]) => boolean,
  where: Scan["where"] = [],
): AsyncGenerator<string> {
  for await (const page of storedPages(records, collection, RECORDS_AT_ONCE, where)) {
    yield* new Set(page.filter(isWanted).flatMap(({ id }) => taskIdOf(id) ?? []));
  }
}

/** From all the records of one task, to those that are to be stored again. */
type Rewrite = (records: TaskRecords, task: TaskState) => Promise<RecordChange[]>;

/** Stores records in a commit of their task that has no events. Those whose task is gone are left as they are. */
async function storeAgain(adapter: Adapter, writer: Writer, taskId: string, rewrite: Rewrite): Promise<void> {
  for (let isStored = false; !isStored; ) {
    const { era } = writer;
    const { state, now } = await adapter.tasks.read(taskId);
    if (!state) return;
    const records = await rewrite(await adapter.records.ofTask(taskId), state);
    if (records.length === 0) return;
    const empty = emptyCommit(taskId);
    const conditions = { ...empty.conditions, seq: state.seq, head: state.head };
    // Every commit sets the task's due time. The sweeper looks at the task, and sets the right one again. Most tasks
    // have nothing left to do, and to make those due would keep the sweeper from the others.
    const isOver = state.status === "succeeded" && state.effects.length === 0 && !state.children;
    const hasConflict = records.some(({ collection, after }) => collection === "effects" && after && conflictOf(after));
    const dueAt = isOver && !hasConflict ? null : now;
    isStored = await writer.commit({ ...empty, conditions, records, dueAt, keepsWakeUp: true }, era);
  }
}

/** Format 2 did not index a sub-agent's task or an undo by its tree, so this lists each tree's tasks once. */
async function listStoredTrees({ records, tasks, documents }: Adapter): Promise<void> {
  const trees = new Map<string, string[]>();
  for await (const page of storedPages(records, "tasks", TASKS_AT_ONCE)) {
    const below = page.filter(({ agent, heritage }) => !agent || heritage);
    const placed = below.map((task) => withStem(tasks, { ...partOfTask(task), id: task.id, format: task.format }));
    for (const { id, stem } of await Promise.all(placed))
      if (stem) trees.set(stem.rootId, [...(trees.get(stem.rootId) ?? []), id]);
  }
  for (const [rootId, ids] of trees) await documents.write(treeList(rootId, ids, { onlyIfNew: true }));
}

/** Formats 1 and 2 did not record which settings files exist. The quotas and the latest verdict show it. */
async function settingsFilesInUse({ documents, records, tasks }: Adapter): Promise<string[]> {
  const { quotas = [] } = JSON.parse((await documents.get("quotas", "")) ?? "{}") as { quotas?: unknown[] };
  const files = quotas.length > 0 ? ["rienda.yaml"] : [];
  const newest = await records.scan("tasks", { where: [], order: "newest", count: TASKS_SAMPLED });
  for (const { id } of newest.records) {
    const judged = (await tasks.journal(id, 0)).events.findLast((event) => event.type === "call.judged");
    if (judged) return judged.data.verdict.policyVersion === NO_POLICY.version ? files : [...files, "policy.yaml"];
  }
  return files;
}
