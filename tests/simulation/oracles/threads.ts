import { isFinal, type Transition } from "@rienda/core";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

const WORK = new Set<string>(["task.dequeued", "task.started", "step.completed", "call.judged", "effect.claimed"]);

/** The unfinished tasks of a thread, in the order in which the store took their submission or their resume. */
function lineOf(threadId: string, changes: Transition[]): string[] {
  const line = new Set<string>();
  for (const { after } of changes) {
    if (after.threadId !== threadId) continue;
    if (isFinal(after)) line.delete(after.id);
    else line.add(after.id);
  }
  return [...line];
}

/** A thread's tasks work one at a time and in order, and each is shown the ones that succeeded before it. */
export function threads({ witness, reached, deleted }: System): Oracle {
  /** A task that fails and is resumed within one commit was never seen to end, and keeps its place. */
  const unseen = new Set<Transition>();
  return {
    onCommit({ taskId, state }, changes) {
      const { threadId } = state;
      for (const change of changes) if (isFinal(change.after) && !isFinal(state)) unseen.add(change);
      const work = changes.find(({ event }) => WORK.has(event.type));
      if (threadId === null || !work) return;
      const seen = witness.changes.slice(0, witness.changes.indexOf(work)).filter((change) => !unseen.has(change));
      const line = lineOf(threadId, seen);
      must(line[0] === taskId, `${taskId} worked while ${line[0]} was ahead of it in its thread.`);
      if (line.length > 1) reached.add("a task waits in line");
    },
    onPrompt({ taskId, prompt, takenAt }) {
      const state = witness.tasks.get(taskId);
      if (!state?.threadId || isFinal(state) || state.resumes > 0 || witness.hasFailedOverSince(takenAt)) return;
      for (const { id, threadId, status } of witness.tasks.values()) {
        if (threadId !== state.threadId || status !== "succeeded" || deleted.has(id)) continue;
        must(JSON.stringify(prompt).includes(`Please do ${id}.`), `${taskId} was not shown ${id} of its thread.`);
        reached.add("a prompt with an earlier task");
      }
    },
  };
}
