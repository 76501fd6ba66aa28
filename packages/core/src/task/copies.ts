import {
  type Answer,
  asText,
  clip,
  digest,
  type EventOf,
  isDuplicate,
  type Json,
  type TaskEvent,
} from "@rienda/protocol";
import { ledgerKey } from "./ledger.ts";
import { findCall, type TaskState } from "./state.ts";

// A call gets text of another task in two ways: it recalls that task's note, or it is a duplicate and gets that task's
// result. Rienda then repeats the text in the task's answer and in its summaries, and a parent gets that answer.

/** In a state's `copiedFrom`, for a task that was stored before states had that list. */
export const ANY_SOURCE = "*";

const ERASED = "[erased]";

type Observing = EventOf<"call.observed">["data"];

function notesIn({ tool, observation, isError }: Observing): { text: string; taskId: string }[] {
  return tool === "rienda_recall" && !isError ? (Object(observation).notes ?? []) : [];
}

function keyOfDuplicate(state: TaskState, { toolCallId, tool, observation }: Observing): string | undefined {
  const judged = isDuplicate(observation) && findCall(state, toolCallId)?.judgement;
  return judged && judged.key !== null ? ledgerKey(judged.keyScope ?? tool, judged.key) : undefined;
}

/** Adds the sources of what this call copied, so that an erasure need not read every journal to find them. */
export function copiedFromAfter(state: TaskState, observed: Observing): Pick<TaskState, "copiedFrom"> | undefined {
  const source = keyOfDuplicate(state, observed);
  const notes = notesIn(observed);
  if (!source && notes.length === 0) return undefined;
  const sources = source ? [source] : notes.map(({ taskId }) => taskId);
  return { copiedFrom: [...new Set([...(state.copiedFrom ?? []), ...sources])] };
}

/**
 * Whether an erasure may rewrite this event. Its hash must then stay, so only a salt keeps that hash from confirming a
 * guess of the erased text.
 */
export function mayHoldCopy(state: TaskState, { type, data }: TaskEvent): boolean {
  if (type === "call.observed") return data.tool === "rienda_run_agent" || copiedFromAfter(state, data) !== undefined;
  return (type === "context.compacted" || type === "task.succeeded") && Boolean(state.copiedFrom ?? state.usedBelow);
}

/** The answer as a state keeps it. A salt must be stored nowhere but in its event. */
export function answerIn({ data: { salt: _salt, ...answer } }: EventOf<"task.succeeded">): Answer {
  return answer;
}

/** What is being erased. A key may have had several effects, so a duplicate's result must match too. */
export interface Originals {
  hasTask(taskId: string): boolean;
  hasResult(key: string, resultDigest: string): boolean;
  /** The outputs of the task's children that have lost a copy. */
  outputs: ReadonlyMap<string, Json>;
}

function withoutCopy(observed: Observing, key: string | undefined, originals: Originals): Json {
  const given = Object(observed.observation);
  if (key && isDuplicate(observed.observation) && originals.hasResult(key, digest(given.result)))
    return { ...given, result: null };
  if (observed.tool === "rienda_run_agent" && originals.outputs.has(given.taskId))
    return { ...given, output: originals.outputs.get(given.taskId) };
  const notes = notesIn(observed).map((note) => (originals.hasTask(note.taskId) ? { ...note, text: ERASED } : note));
  return notes.length > 0 ? { ...given, notes } : observed.observation;
}

/** How a task's evidence quotes an observation. */
export function quoted(observation: Json): string {
  return `observed ${clip(asText(observation), 300)}`;
}

/** The journal without its copies of these originals. An event that had none is the same object as before. */
export function withoutCopies(journal: readonly TaskEvent[], originals: Originals): TaskEvent[] {
  const keys = new Map<string, string>();
  const swaps: { was: Json; now: Json }[] = [];
  const swapped = (value: Json): Json => swaps.find(({ was }) => digest(was) === digest(value))?.now ?? value;

  function dataOf({ type, data }: TaskEvent): TaskEvent["data"] {
    if (type === "call.judged" && data.key !== null)
      keys.set(data.toolCallId, ledgerKey(data.keyScope ?? data.tool, data.key));
    if (type === "call.observed" && !data.isError) {
      const observation = withoutCopy(data, keys.get(data.toolCallId), originals);
      if (digest(observation) !== digest(data.observation)) swaps.push({ was: data.observation, now: observation });
      return { ...data, observation };
    }
    if (swaps.length === 0) return data;
    if (type === "context.compacted") return { ...data, summary: ERASED };
    if (type !== "task.succeeded") return data;
    const output = Array.isArray(data.output) ? data.output.map(swapped) : swapped(data.output);
    const requoted = (line: string): string =>
      swaps.reduce((text, { was, now }) => text.replace(quoted(was), () => quoted(now)), line);
    return { ...data, output, evidence: data.evidence.map(requoted) };
  }

  return journal.map((event) => {
    const data = dataOf(event);
    if (data === event.data || digest(data) === digest(event.data)) return event;
    // The old salt cannot be found from the new one, which guards what a later erasure takes out of the same event.
    return {
      ...event,
      data: { ...data, ...("salt" in data && { salt: digest(["salt", data.salt ?? ""]) }) },
    } as TaskEvent;
  });
}
