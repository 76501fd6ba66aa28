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
  /** Who submitted this task. It differs from the owner only for an undo or the freeing of a key. */
  submitter: string;
  /** The last of `agents`, which is the one that acts. `null` for a direct call. */
  agent: string | null;
  metadata: JsonObject;
  /** Whose notes the task reads and writes. `null` means the notes that all of the owner's tasks share. */
  memoryScope: string | null;
  /** The scope is a thread's id. It is kept apart from a `memoryScope` of the same text, which may be someone else's. */
  isScopeOfThread: boolean;
  /** Who else has steered the task, such as by sending it a message. */
  steeredBy: string[];
}

type Task = Pick<
  TaskSpec,
  "id" | "owner" | "agent" | "metadata" | "stem" | "memoryScope" | "isScopeOfThread" | "threadId" | "steeredBy"
>;

/** What the record of an approval, a question or an effect keeps of its task, which it can outlive. */
export type OfTask = Pick<TaskSpec, "owner" | "metadata" | "stem"> & { taskId: string; agent: string | null };

export type RecordSubject = Omit<Subject, "memoryScope" | "isScopeOfThread" | "steeredBy">;

export function subjectOf(task: Task): Subject {
  return {
    ...subjectOfRecord(partOfTask(task)),
    memoryScope: task.memoryScope ?? task.threadId,
    isScopeOfThread: task.isScopeOfThread ?? (task.memoryScope === null && task.threadId !== null),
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

/** The fields of a new task that continues this subject's work: as the sub-agent `agent`, or else as an undo. */
export function stemmingFrom(
  { rootId, owner, agents, metadata }: RecordSubject,
  agent?: string,
): { stem: Stem; metadata: JsonObject } {
  return { stem: { rootId, owner, agents: agent === undefined ? agents : [...agents, agent] }, metadata };
}

/** The fields by which a sub-agent's task uses this subject's notes. */
export function inheritedScope({
  memoryScope,
  isScopeOfThread,
}: Subject): Pick<TaskSpec, "memoryScope" | "isScopeOfThread"> {
  return { memoryScope, ...(isScopeOfThread && { isScopeOfThread }) };
}

/** The ways in which a task comes to be. "undo" is of one effect, and includes freeing its key. */
export type TaskKind = "submitted" | "thread" | "direct" | "guarded" | "trigger" | "child" | "undo" | "taskUndo";

export function kindOf({
  parentId,
  stem,
  undoes,
  undoesTask,
  agent,
  owner,
  threadId,
  guarded,
}: Omit<TaskSpec, "input" | "expectCalls">): TaskKind {
  if (parentId) return "child";
  if (undoesTask) return "taskUndo";
  if (stem || undoes) return "undo";
  if (!agent) return guarded ? "guarded" : "direct";
  if (owner.startsWith("trigger:")) return "trigger";
  return threadId === null ? "submitted" : "thread";
}

/** The agents that controls match this work against. A control on an agent also covers its sub-agents. */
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

/** The people among `names` who are not yet recorded as having steered the task. */
export function newSteerers(task: Task, names: readonly string[]): string[] {
  return distinctPeople(names).filter((name) => !hasSteered(subjectOf(task), name));
}

/** Answering a question counts as steering, because the answer is free text for the model, like a message. */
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
