import { failure } from "../observation.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import { effectOfCall, FORMAT, isFinal, type Notice } from "../task/state.ts";
import { request } from "./calls.ts";
import { doubt } from "./doubts.ts";
import type { Draft } from "./draft.ts";

export function create(draft: Draft, { spec, intent }: CommandOf<"create">): void {
  if (draft.exists) return;
  draft.emit("task.created", { format: FORMAT, ...spec });
  if (intent) request(draft, intent);
}

export function cancel(draft: Draft, { by }: CommandOf<"cancel">): Refusal | undefined {
  const { status, id } = draft.state;
  if (status === "cancelled") return undefined;
  if (isFinal(draft.state)) {
    return {
      code: "task_finished",
      message: `Task ${id} has already ${status}.`,
      remedy: "There is nothing to cancel.",
    };
  }
  doubtIdleEffects(draft);
  for (const call of draft.state.calls) {
    const effect = effectOfCall(draft.state, call.id);
    const fate =
      call.phase === "claimed" && effect
        ? `while this call was under way, so it may have run. The ledger entry ${effect.id} will say.`
        : "before this call had a result. It changed nothing.";
    draft.cancelApproval(call.id, "The task was cancelled.");
    draft.observe(call.id, failure("cancelled", `The task was cancelled ${fate}`));
  }
  for (const intent of draft.state.backlog) {
    const unstarted = failure("cancelled", "The task was cancelled before this call was started.");
    request(draft, { ...intent, route: { to: "nowhere", failure: unstarted } });
  }
  draft.emit("task.cancelled", { by });
  return undefined;
}

/** Failing sets unclaimed calls aside instead of ending them, so that `resume` loses nothing. */
export function fail(draft: Draft, error: Notice): void {
  doubtIdleEffects(draft);
  for (const call of draft.state.calls) {
    if (call.phase === "claimed" || call.phase === "deferred") continue;
    if (call.phase === "questioning") {
      draft.observe(
        call.id,
        failure("cancelled", "The task was stopped before anyone answered. Ask again if you still need to."),
      );
      continue;
    }
    draft.cancelApproval(call.id, "The task failed.");
    draft.emit("call.deferred", { toolCallId: call.id });
  }
  draft.emit("task.failed", { error });
}

/** An idempotent effect between two tries will not get the next one, and an earlier one may have happened. */
function doubtIdleEffects(draft: Draft): void {
  for (const effect of draft.state.effects) {
    if (effect.status === "running" && effect.deadline === null) {
      doubt(draft, effect, "The task ended between two tries, and an earlier try gave no result.");
    }
  }
}

export function resume(draft: Draft, { by, budget }: CommandOf<"resume">): Refusal | undefined {
  const { status, id } = draft.state;
  if (status !== "failed") {
    const remedy = isFinal(draft.state) ? "Submit a new task." : "It is going on by itself.";
    return { code: "not_resumable", message: `Only a failed task can be resumed, and ${id} is ${status}.`, remedy };
  }
  if (draft.state.directResult?.isError) {
    return {
      code: "not_resumable",
      message: `The one call of ${id} has had its result.`,
      remedy: "Call the tool again.",
    };
  }
  draft.emit("task.resumed", { by, budget: { ...draft.state.budget, ...budget } });
  for (const intent of draft.state.backlog) request(draft, intent);
  return undefined;
}
