import type { JsonObject, Stem, TaskSpec } from "@rienda/protocol";

/**
 * Whose work a task does. Policy, access, pauses, quotas, memory, erasure and retention all ask this, so none of them
 * needs to know how the task came to be. A sub-agent's task does the work of the task above it. An undo, and the freeing
 * of a key, belong to the task that caused the original effect.
 */
export interface Subject extends Stem {
  /** Who asked for this very task. That is the owner, unless someone asked to undo an effect or to free its key. */
  submitter: string;
  /** The last of `agents`, which is the one that acts. `null` for a direct call. */
  agent: string | null;
  metadata: JsonObject;
  /** Whose notes it reads and writes. `null` is its owner as a whole. */
  memoryScope: string | null;
  /** Who else has had a hand in what it does. */
  steeredBy: string[];
}

type Task = Pick<TaskSpec, "id" | "owner" | "agent" | "metadata" | "stem" | "memoryScope" | "threadId" | "steeredBy">;

/** What the record of an approval, a question or an effect keeps of its task, which it can outlive. */
export type OfTask = Pick<TaskSpec, "owner" | "metadata" | "stem"> & { taskId: string; agent: string | null };

export type RecordSubject = Omit<Subject, "memoryScope" | "steeredBy">;

export function subjectOf(task: Task): Subject {
  return {
    ...subjectOfRecord(partOfTask(task)),
    memoryScope: task.memoryScope ?? task.threadId,
    steeredBy: task.steeredBy ?? [],
  };
}

export function subjectOfRecord({ taskId, owner, agent, metadata, stem }: OfTask): RecordSubject {
  const own = stem ?? { rootId: taskId, owner, agents: agent === null ? [] : [agent] };
  return { ...own, submitter: owner, agent: own.agents.at(-1) ?? null, metadata };
}

export function partOfTask({ id, owner, agent, metadata, stem }: Task): OfTask {
  return { taskId: id, owner, agent: agent?.name ?? stem?.agents.at(-1) ?? null, metadata, ...(stem && { stem }) };
}

/** What a new task is created with to carry on this subject's work: as the sub-agent `agent`, or else to take an effect back. */
export function stemmingFrom(
  { rootId, owner, agents, metadata }: RecordSubject,
  agent?: string,
): { stem: Stem; metadata: JsonObject } {
  return { stem: { rootId, owner, agents: agent === undefined ? agents : [...agents, agent] }, metadata };
}
