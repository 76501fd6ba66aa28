import { type Note, subjectOf, subjectOfRecord, type TaskState } from "@rienda/core";
import type { Store } from "@rienda/engine";
import { retentionStartOf } from "@rienda/engine/commit";
import { decode } from "@rienda/engine/store/format";

/** A task with its sub-agents' tasks, and the tasks that undo their effects or free their keys. */
export interface Tree {
  rootId: string;
  /** The top task is first. Deleting in this order means that it cannot be resumed once any other has gone. */
  stored: TaskState[];
  /** The tasks that were deleted earlier. Their effects, notes and deliveries may be left. */
  goneIds: string[];
}

/** The top of the tree that a task is in, or was in if its effects still tell. */
export async function rootIdOf({ records }: Store, taskId: string): Promise<string> {
  const state = await records.get("tasks", taskId);
  if (state) return subjectOf(state).rootId;
  const effect = (await records.ofTask(taskId)).effects.find(({ stem }) => stem);
  return effect ? subjectOfRecord(effect).rootId : taskId;
}

/** The top task is read first: if it had ended by then, it can have started no child that the listing misses. */
export async function readTree({ records, adapter }: Store, rootId: string): Promise<Tree> {
  const tasks = new Map([[rootId, await records.get("tasks", rootId)]]);
  for await (const page of records.pages("tasks", { where: { rootId }, order: "oldest", limit: 20 }))
    for (const state of page) tasks.set(state.id, state);
  const list = await adapter.documents.get("tree", rootId);
  for (const id of list ? decode<{ taskIds: string[] }>(list, `The tree of ${rootId}`).taskIds : [])
    if (!tasks.has(id)) tasks.set(id, await records.get("tasks", id));
  return {
    rootId,
    stored: [...tasks.values()].filter((state) => state !== undefined),
    goneIds: [...tasks].flatMap(([id, state]) => (state ? [] : id)),
  };
}

export function idsIn({ stored, goneIds }: Tree): string[] {
  return [...goneIds, ...stored.map(({ id }) => id)];
}

/** When its last task finished. `null` while any is unfinished or has an open effect, and then all of it must stay. */
export function finishOf({ stored }: Tree): number | null {
  const times = stored.map(retentionStartOf);
  return times.every((time) => time !== null) ? Math.max(0, ...times) : null;
}

/** The notes that a stored task wrote, and that nobody has forgotten since. */
export async function notesOf({ records, adapter }: Store, taskId: string): Promise<Note[]> {
  const { events } = await adapter.tasks.journal(taskId, 0);
  const ids = events.flatMap((event) => (event.type === "memory.saved" ? event.data.noteId : []));
  const notes = await Promise.all(ids.map((id) => records.get("notes", id)));
  return notes.filter((note) => note !== undefined);
}
