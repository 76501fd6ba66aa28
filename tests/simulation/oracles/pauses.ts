import type { TaskState } from "@rienda/core";
import type { Pause } from "@rienda/protocol";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

function stops(pause: Pause, tool: string, line: TaskState[]): boolean {
  const isOfTool = pause.tool === "*.undo" ? tool.endsWith(".undo") : (pause.tool ?? tool) === tool;
  const isOfOwner = pause.owner === null || line.some(({ owner }) => owner === pause.owner);
  return isOfTool && isOfOwner && (pause.agent === null || line.some(({ agent }) => agent?.name === pause.agent));
}

/** No claim commits after a pause that matches it has, and no call goes on waiting for a pause that is over. */
export function pauses({ witness, reached }: System): Oracle {
  return {
    onCommit(_commit, changes) {
      for (const { event, after } of changes) {
        const { type, data } = event;
        if (
          type === "call.paused" &&
          after.effects.some((one) => one.toolCallId === data.toolCallId && one.status === "running")
        )
          reached.add("a pause between two tries");
        if (type === "call.paused" && after.undoes) reached.add("a paused undo");
        // To free a key runs nothing.
        if (type !== "effect.claimed") continue;
        must(!witness.isLossUnnoticed, `${data.toolCallId} was claimed after a loss of history, before its pause.`);
        for (const pause of witness.controls.pauses.values())
          must(!stops(pause, data.tool, witness.lineOf(after)), `${data.toolCallId} was claimed during ${pause.id}.`);
      }
    },
    atRest() {
      for (const { calls } of witness.tasks.values()) {
        for (const call of calls)
          must(call.phase !== "paused" || witness.controls.pauses.has(call.pause.id), `${call.id} outwaits its pause.`);
      }
    },
  };
}
