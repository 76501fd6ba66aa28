import { plainSpelling, type RecordSubject, subjectOf, type TaskState } from "@rienda/core";
import { compileQuotas } from "@rienda/core/quotas";
import type { Store } from "@rienda/engine";
import { termsOf } from "@rienda/engine/store/search";
import { foldedName, type JsonObject } from "@rienda/protocol";

/** Whose data is being erased. `metadata` is what the erasure was asked for, which may be all that is still known. */
export interface Erased {
  subjects: RecordSubject[];
  metadata: JsonObject;
  taskIds: string[];
}

/** A `per` can join values, as in `acme/c-17`. In this form that holds `c-17`, and `c-1700` does not. */
function inWords(value: string): string {
  return ` ${(foldedName(value).match(/[\p{L}\p{N}]+/gu) ?? [value]).join(" ")} `;
}

/**
 * A quota lists the values of its `per`, and one may be a person's address. This takes off the lists each value that
 * erased work gave, unless one of the newest other tasks has it too. What was used still counts, under a hash.
 */
export async function unlistQuotaValues(store: Store, erased: Erased): Promise<void> {
  const allowancesOf = compileQuotas(await store.controls.quotas());
  const leavesOf = (metadata: JsonObject): string[] => termsOf("", metadata).map(([, value]) => value);
  // The owner and the metadata stand in for the `per` of a quota that has been changed or removed since.
  const valuesOf = (subject: RecordSubject): string[] => [
    ...allowancesOf(subject, store.clock.now()).flatMap(({ per }) => per ?? []),
    subject.owner,
    ...leavesOf(subject.metadata),
  ];
  const doomed = new Set([...erased.subjects.flatMap(valuesOf), ...leavesOf(erased.metadata)].map(inWords));
  const isDoomed = (words: string): boolean => doomed.values().some((value) => words.includes(value));
  const listed = (await store.quotaUse.everyListed()).filter(({ per }) => isDoomed(inWords(per)));
  const unshared = new Set(listed.map(({ per }) => plainSpelling(per)));
  if (unshared.size === 0) return;

  const sharesTheLast = (task: TaskState): boolean => {
    if (erased.taskIds.includes(task.id)) return false;
    for (const value of valuesOf(subjectOf(task))) unshared.delete(plainSpelling(value));
    return unshared.size === 0;
  };
  // One page reads a bounded number of tasks, and ends early once every value has turned out to be shared.
  await store.records.list("tasks", { where: {}, visible: sharesTheLast, limit: 1 });
  await Promise.all(listed.flatMap((entry) => (unshared.has(plainSpelling(entry.per)) ? entry.unlist() : [])));
}
