import type { EventData, Person } from "@rienda/protocol";
import { hasSteered, newSteerers, subjectOf } from "../call/subject.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import type { Decider } from "./decider.ts";

/** Records people who steered the task in a way that no other event of its own journal shows. */
export function noteSteerers(decider: Decider, names: string[], through: EventData["task.steered"]["through"]): void {
  const people = newSteerers(decider.state, names);
  if (people.length > 0) decider.emit("task.steered", { people, through });
}

/** Whoever repeats this task's request counts as steering it, unless it can never need an approval again. */
export function askAgain(decider: Decider, { by }: CommandOf<"askAgain">): void {
  const { status } = decider.state;
  if (status !== "succeeded" && status !== "cancelled") noteSteerers(decider, [by], "request");
}

/** An administrator may decide on any task, their own included. */
export function refuseSteerer({ state }: Decider, { by, groups }: Person): Refusal | undefined {
  if (groups === "all" || !hasSteered(subjectOf(state), by)) return undefined;
  return {
    code: "forbidden",
    message: `${by} started or steered this task, or one in its tree or thread, and so cannot approve or edit its calls.`,
    remedy: "Ask another approver.",
  };
}
