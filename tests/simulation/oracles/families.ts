import { isFinal, leadKey, progressKey, type TaskState, usageOf } from "@rienda/core";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

const COUNTED = ["steps", "toolCalls", "approvals"] as const;

/** No call has two children, none works on once it is not wanted, and a whole tree stays within the budget of its top. */
export function families({ adapter, witness, reached }: System): Oracle {
  const below = ({ id }: TaskState): TaskState[] =>
    [...witness.tasks.values()].filter(({ heritage }) => heritage?.ancestors.includes(id));
  const usedBy = (task: TaskState, dimension: (typeof COUNTED)[number]): number =>
    [task, ...below(task)].reduce((sum, { usage }) => sum + usage[dimension], 0);
  const startOf = (id: string) =>
    witness.changes.find(({ event }) => event.type === "child.started" && event.data.taskId === id);
  const isStopped = (id: string): boolean =>
    witness.changes.some(({ event }) => event.type === "child.stopped" && event.data.taskId === id);

  return {
    onCommit({ taskId, state }, changes) {
      const ancestors = state.heritage?.ancestors ?? [];
      for (const { event, before, after } of changes) {
        if (event.type === "child.started") {
          const siblings = witness
            .journal(taskId)
            .filter(({ type, data }) => type === event.type && data.toolCallId === event.data.toolCallId);
          must(siblings.length === 1, `${event.data.toolCallId} started two children.`);
          if (ancestors.length > 0) reached.add("a grandchild");
        }
        if (event.type === "child.stopped")
          reached.add(event.data.isUnborn ? "a child stopped unborn" : "a child stopped at work");
        if (event.type === "child.reported" && after.status === "waiting") reached.add("a parent waits with its child");
        if (event.type === "task.failed" && state.parentId) reached.add(`a child fails: ${event.data.error.code}`);
        if (event.type === "effect.claimed" || event.type === "step.completed") {
          for (const id of [...ancestors, taskId].slice(1))
            must(startOf(id) !== undefined && !isStopped(id), `${taskId} worked although ${id} was not wanted.`);
        }
        for (const dimension of COUNTED.filter((one) => after.usage[one] > (before?.usage[one] ?? 0))) {
          for (const top of [...ancestors, taskId].flatMap((id) => witness.tasks.get(id) ?? [])) {
            // A resume may lower a budget below what is used, or set aside.
            const most = Math.max(
              ...witness.changes.map((one) => (one.after.id === top.id ? one.after.budget[dimension] : 0)),
            );
            must(usedBy(top, dimension) <= most, `The tree of ${top.id} overspent ${dimension}.`);
          }
        }
      }
    },

    async atEnd() {
      for (const task of witness.tasks.values()) {
        must(
          !task.children && (!task.parentId || isFinal(task)),
          `${task.id} is an orphan, or waits for a child for ever.`,
        );
        const { sharedKeys } = await adapter.tasks.look({ keys: [leadKey(task.id), progressKey(task.id)] });
        must(
          sharedKeys.values().every((holder) => holder === null),
          `A key of ${task.id} was left behind.`,
        );
        for (const dimension of COUNTED)
          must(
            usageOf(task, 0)[dimension] === usedBy(task, dimension),
            `${task.id} miscounts the ${dimension} of its tree.`,
          );
      }
    },
  };
}
