import type { TaskState } from "@rienda/core";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

/** A task recalls only notes that its own agent wrote for the same owner and thread, which are those of its tree's top. */
export function memory({ witness, reached }: System): Oracle {
  const homes = new Map<string, string>();
  function homeOf(state: TaskState): string {
    const [top = state] = witness.lineOf(state);
    return `${state.agent?.name} for ${top.owner} in ${top.threadId ?? "no thread"}`;
  }

  return {
    onCommit(_commit, changes) {
      for (const { event, after } of changes) {
        if (event.type === "memory.saved") homes.set(event.data.noteId, homeOf(after));
        if (event.type !== "call.observed" || event.data.tool !== "rienda_recall" || event.data.isError) continue;
        const home = homeOf(after);
        for (const { id, taskId } of (event.data.observation as { notes: { id: string; taskId: string }[] }).notes) {
          must(homes.get(id) === home, `${after.id}, which is ${home}, recalled a note of ${homes.get(id)}.`);
          if (taskId !== after.id && after.parentId) reached.add("a child recalls another task's note");
        }
      }
    },
  };
}
