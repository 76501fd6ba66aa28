import { distinctPeople, isSamePerson, type TaskEvent } from "@rienda/protocol";
import type { TaskState } from "./state.ts";

type Steered = Pick<TaskState, "owner" | "steeredBy">;

/** Whether this person had a hand in what the task does, and so cannot approve its calls. */
export function hasSteered({ owner, steeredBy = [] }: Steered, name: string): boolean {
  return [owner, ...steeredBy].some((other) => isSamePerson(other, name));
}

/** Those of these people whom the task does not yet count as having steered it. */
export function newSteerers(task: Steered, names: readonly string[]): string[] {
  return distinctPeople(names).filter((name) => !hasSteered(task, name));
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

export function withSteerers(state: TaskState, event: TaskEvent): TaskState {
  const named = steerersIn(event);
  const added = named.length > 0 ? newSteerers(state, named) : named;
  return added.length > 0 ? { ...state, steeredBy: [...(state.steeredBy ?? []), ...added] } : state;
}
