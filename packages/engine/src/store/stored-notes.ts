import { mintTaskId, type Note, subjectOf } from "@rienda/core";
import { emptyCommit } from "../commit.ts";
import type { Writer } from "../history/writer.ts";
import type { Adapter } from "../ports/adapter.ts";
import { currentState } from "./format.ts";
import { storedPages } from "./stored-pages.ts";

const NOTES_AT_ONCE = 20;

/** Formats 1 and 2 did not say whether a note's scope is a thread's id. The task that wrote it does, if it is still stored. */
export async function upgradeStoredNotes(adapter: Adapter, writer: Writer): Promise<void> {
  for await (const page of storedPages(adapter.records, "notes", NOTES_AT_ONCE)) {
    const unsaid = page.filter((note) => note.memoryScope !== null && note.isScopeOfThread === undefined);
    await Promise.all(unsaid.map((note) => upgradeNote(adapter, writer, note)));
  }
}

async function upgradeNote({ tasks, records }: Adapter, writer: Writer, { id, taskId }: Note): Promise<void> {
  for (let isStored = false; !isStored; ) {
    const { era } = writer;
    const { state, configVersion } = await tasks.read(taskId);
    const task = state && (await currentState(tasks, state));
    // A service that has finished the upgrade may have erased the note since the scan.
    const before = await records.get("notes", id);
    if (!task || !before) return;
    const after = { ...before, isScopeOfThread: subjectOf(task).isScopeOfThread };
    const empty = emptyCommit(mintTaskId());
    const conditions = { ...empty.conditions, configVersion };
    isStored = await writer.commit({ ...empty, conditions, records: [{ collection: "notes", before, after }] }, era);
  }
}
