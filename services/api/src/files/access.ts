import { owns } from "@rienda/core";
import type { StoredFile } from "@rienda/engine";
import type { Caller } from "../access/caller.ts";
import { readableState, seesTask } from "../access/reach.ts";
import type { Api } from "../context.ts";
import { problem } from "../http/problems.ts";

type Asking = { api: Api; caller: Caller };

/** A file that more tasks share than this is found through these of them. */
const MOST_TASKS_ASKED = 1000;

/** A file is for its uploader, and for those who may read it in a task that has it. For anyone else it does not exist. */
export async function findFile({ api, caller }: Asking, id: string): Promise<StoredFile | undefined> {
  const { files, records } = api.store;
  const found = await files.find(id, 1);
  if (!found || owns(caller, found)) return found;
  for (const taskId of (await files.find(id, MOST_TASKS_ASKED))?.taskIds ?? []) {
    const state = await records.get("tasks", taskId);
    if (!state || !(await seesTask(api, caller, state))) continue;
    if ((await readableState(api, caller, state)).attachments?.some((file) => file.id === id)) return found;
  }
  return undefined;
}

export function findAttachments(asking: Asking, ids: string[] = []): Promise<StoredFile[]> {
  const found = [...new Set(ids)].map(async (id) => {
    const file = await findFile(asking, id);
    if (file) return file;
    const remedy = "Upload it with POST /v1/files. One that no task takes expires after a day.";
    throw problem("unknown_file", `There is no file ${JSON.stringify(id)}.`, remedy);
  });
  return Promise.all(found);
}
