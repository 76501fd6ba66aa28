import { taskIdOf } from "@rienda/core";
import type { Run, Start } from "../outside.ts";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

/**
 * Neither a call nor a key is started twice, in any task, unless its tool is safe to repeat or someone has said that the
 * first run did not happen. Of this, a failover that loses either claim leaves only the call of a tool with `reconcile`.
 */
export function repeats({ outside, witness, reached }: System): Oracle {
  function hasLapsed({ tool, claim }: Run, start: Start): boolean {
    return tool.keyTtlMs !== null && claim !== undefined && start.at >= firstClaimOf(claim.event.data) + tool.keyTtlMs;
  }
  /** A client that repeats a submission which the store has lost gets another task. Only here can it have the same id. */
  function wasSubmittedAnew({ taskId, at, claim }: Run): boolean {
    const task = witness.tasks.get(taskId);
    return claim?.isLost === true && task !== undefined && !task.parentId && task.createdAt > at;
  }
  function firstClaimOf({ toolCallId }: { toolCallId: string }): number {
    const claims = outside.runs.flatMap((run) => (run.toolCallId === toolCallId && run.claim) || []);
    return Math.min(...claims.map(({ event }) => Date.parse(event.at)));
  }
  return {
    onStart(start) {
      const { toolCallId, tool, args } = start;
      if (tool.effect === "read" || tool.effect === "idempotent") return;
      for (const run of outside.runs) {
        if (run.clearedBy !== null || run.tool !== tool) continue;
        const isForgotten = run.claim?.isLost || start.claim?.isLost;
        if (run.toolCallId === toolCallId && !wasSubmittedAnew(run)) {
          must(isForgotten === true && !tool.reconcilable, `${toolCallId} was started twice.`);
          reached.add("a repeat that only reconcile could have stopped");
        } else if (tool.keyed && run.args.order === args.order && !isForgotten) {
          const isFreed = outside.requests
            .entries()
            .some(([taskId, { of }]) => of === run.toolCallId && outside.mayRelease(taskId, start.at));
          if (isFreed) reached.add("a freed key runs again");
          must(
            isFreed || hasLapsed(run, start),
            `The key of ${run.toolCallId} was started twice, now by ${toolCallId}.`,
          );
        }
      }
    },
    onCommit({ taskId }, changes) {
      for (const { event, effect } of changes) {
        if (event.type === "call.watching" && taskIdOf(event.data.effectId) !== taskId)
          reached.add("a wait for another task's key");
        if (event.type !== "effect.claimed" || !effect || effect.class === "idempotent") continue;
        const isProven = effect.conflicts.some(({ outcome }) => outcome === "happened");
        must(!isProven, `${effect.id} was claimed again, though known to have happened.`);
      }
    },
  };
}
