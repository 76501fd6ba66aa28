import {
  distinctPeople,
  isSamePerson,
  type JsonObject,
  type Stem,
  type TaskEvent,
  type TaskSpec,
} from "@rienda/protocol";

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

/** The ways in which a task comes to be. "undo" includes freeing an effect's key. */
export type TaskKind = "submitted" | "thread" | "direct" | "trigger" | "child" | "undo";

export function kindOf({
  parentId,
  stem,
  undoes,
  agent,
  owner,
  threadId,
}: Omit<TaskSpec, "input" | "expectCalls">): TaskKind {
  if (parentId) return "child";
  if (stem || undoes) return "undo";
  if (!agent) return "direct";
  if (owner.startsWith("trigger:")) return "trigger";
  return threadId === null ? "submitted" : "thread";
}

/** The agents under whose names a control looks at this work, because what holds an agent holds the tree below it. */
export function agentsHolding({ agents }: Pick<Subject, "agents">): (string | null)[] {
  return agents.length > 0 ? [...new Set(agents)] : [null];
}

/** Whether this is the person's own work. They cannot decide on its requests. */
export function isOwnWork({ owner, submitter }: Pick<Subject, "owner" | "submitter">, name: string): boolean {
  return isSamePerson(owner, name) || isSamePerson(submitter, name);
}

/** Whether this person had a hand in what the task does, and so cannot approve its calls. */
export function hasSteered(subject: Subject, name: string): boolean {
  return isOwnWork(subject, name) || subject.steeredBy.some((other) => isSamePerson(other, name));
}

/** Those of these people whom the task does not yet count as having steered it. */
export function newSteerers(task: Task, names: readonly string[]): string[] {
  return distinctPeople(names).filter((name) => !hasSteered(subjectOf(task), name));
}

/** An answer counts because it is free text for the model, just as a message is. */
function steerersIn(event: TaskEvent): string[] {
  switch (event.type) {
    case "message.received":
    case "question.answered":
    case "task.resumed":
      return [event.data.by];
    case "task.steered":
      return event.data.people;
    default:
      return [];
  }
}

export function withSteerers<State extends Task>(state: State, event: TaskEvent): State {
  const named = steerersIn(event);
  const added = named.length > 0 ? newSteerers(state, named) : named;
  return added.length > 0 ? { ...state, steeredBy: [...(state.steeredBy ?? []), ...added] } : state;
}
