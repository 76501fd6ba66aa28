import { FORMAT } from "@rienda/core";
import type { DocumentChange } from "../ports/documents.ts";

/**
 * Stored tasks are indexed by the top task of their tree. This document lists those that the index lacks: tasks that
 * have been deleted, and those of format 2. It holds only ids, and a task that is alone in its tree needs none.
 */
export function treeList(
  rootId: string,
  ids: string[],
  how?: Pick<DocumentChange, "forMs" | "onlyIfNew">,
): DocumentChange[] {
  const taskIds = ids.filter((id) => id !== rootId);
  const text = JSON.stringify({ format: FORMAT, taskIds });
  return taskIds.length > 0 ? [{ kind: "tree", id: rootId, text, ...how }] : [];
}
