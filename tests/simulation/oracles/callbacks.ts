import { findCall } from "@rienda/core";
import type { System } from "../system.ts";
import { must, type Oracle } from "./oracle.ts";

/** Each callback is heard once, a call that waits for one costs no time, and `reconcile` says "no" only after the deadline. */
export function callbacks({ witness, reached }: System): Oracle {
  return {
    onCommit({ taskId }, changes) {
      for (const { event, before, after, effect } of changes) {
        if (event.type === "effect.resolved" && event.data.by === "reconcile" && effect?.callback) {
          const isEarly = Date.parse(event.at) < effect.callback.until;
          must(!isEarly || event.data.outcome === "happened", `${effect.id} was given up before its deadline.`);
          if (isEarly) reached.add("a poll finds that it happened");
        }
        if (event.type === "callback.awaited" && after.calls.length === 1 && findCall(after, event.data.toolCallId))
          must(after.activeSince === null, `${taskId} spends time on a callback.`);
        if (event.type !== "callback.received" || !before) continue;

        const { callbackId, toolCallId } = event.data;
        const heard = witness
          .journal(taskId)
          .filter(({ type, data }) => type === event.type && data.callbackId === callbackId);
        must(heard.length === 1, `The callback of ${toolCallId} was heard twice.`);
        const status = before.effects.find((one) => one.toolCallId === toolCallId)?.status;
        reached.add(`a callback finds ${status ?? "a read"}, ${findCall(before, toolCallId)?.phase ?? before.status}`);
      }
    },
  };
}
