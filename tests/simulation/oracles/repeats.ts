import { taskIdOf } from "@rienda/core";
import type { Run, Start } from "../outside.ts";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

/**
 * Neither a call nor a key is started twice, in any task, unless its tool is safe to repeat or someone has said that the
 * first run did not happen. A key that the store has lost with its claim can no longer stop another call.
 */
export function repeats({ outside, reached }: System): Oracle {
  function hasLapsed({ tool, claim }: Run, start: Start): boolean {
    return tool.keyTtlMs !== null && claim !== undefined && start.at >= firstClaimOf(claim.event.data) + tool.keyTtlMs;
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
        must(run.toolCallId !== toolCallId, `${toolCallId} was started twice.`);
        if (tool.keyed && run.args.order === args.order && !run.claim?.isLost && !start.claim?.isLost) {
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
