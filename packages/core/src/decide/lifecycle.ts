import { failure, type Notice } from "@rienda/protocol";
import { phaseOf } from "../call/phases.ts";
import { type Lead, leadsOf } from "../task/children.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import { claimants } from "../task/owed.ts";
import { effectOfCall, FORMAT, isFinal } from "../task/state.ts";
import { upgradeLead } from "../task/upgrade.ts";
import { stopChildren, takeProgress } from "./children.ts";
import type { Decider } from "./decider.ts";
import { request, withdraw } from "./intents.ts";
import { doubt } from "./retries.ts";
import { noteSteerers } from "./steering.ts";
import { refuseResumeAfterUndo, shareResume } from "./undo-or-resume.ts";

/**
 * Reads the progress of the task's children, and cancels the task if an ancestor has told it to stop. The commit relies
 * on the ancestors' leads, so once a parent's cancel is stored, no task below it can store a claim.
 */
export function heedFamily(decider: Decider): void {
  takeProgress(decider);
  const { parentId } = decider.state;
  if (!parentId) return;
  const leads = leadsOf(decider.state).map((key): Lead => upgradeLead(decider.shared.get(key)) ?? { order: "cancel" });
  if (!isFinal(decider.state))
    noteSteerers(
      decider,
      leads.flatMap(({ steeredBy = [] }) => steeredBy),
      "parent",
    );
  if (leads.some(({ order }) => order !== "work"))
    cancel(decider, { type: "cancel", by: parentId, abort: leads.some(({ order }) => order === "abort") });
}

/** A submission that is sent twice must make one task, so creating one that exists decides nothing. */
export function create(decider: Decider, { spec, intent }: CommandOf<"create">): void {
  if (decider.exists) return;
  decider.emit("task.created", { format: FORMAT, ...spec });
  if (intent) request(decider, intent);
  if (!spec.adopts) return;
  const output = `A callback contradicted effect ${spec.adopts.effectId}, whose own task has been deleted.`;
  decider.emit("task.succeeded", { output, evidence: [], limitations: [] });
}

/**
 * Ends every open call with an observation, because a later task of the thread replays this conversation, and providers
 * refuse a call with no result. A claimed effect can only be asked to stop, so it stays open until the ledger knows its
 * outcome.
 */
export function cancel(decider: Decider, { by, abort }: CommandOf<"cancel">): Refusal | undefined {
  const { status, id } = decider.state;
  const isAborting = abort && !decider.state.isAborted && claimants(decider.state).length > 0;
  if (isAborting) decider.emit("task.aborted", { by });
  stopChildren(decider, "The task was cancelled", abort);
  // A task that has failed or been cancelled can still have an effect running, and aborting that is not refused.
  if (status === "cancelled" || (abort && decider.state.isAborted && isFinal(decider.state))) return undefined;
  if (isFinal(decider.state)) {
    return {
      code: "task_finished",
      message: `Task ${id} has already ${status}.`,
      remedy: "There is nothing to cancel.",
    };
  }
  doubtIdleEffects(decider);
  for (const call of decider.state.calls) {
    const effect = effectOfCall(decider.state, call.id);
    const fate =
      phaseOf(call).onFailure === "goes on" && effect
        ? `while this call was under way, so it may have run. The ledger entry ${effect.id} will say.`
        : "before this call had a result. It changed nothing.";
    decider.cancelApproval(call.id, "The task was cancelled.");
    decider.observe(call.id, failure("cancelled", `The task was cancelled ${fate}`));
  }
  for (const intent of decider.state.backlog)
    withdraw(decider, intent, "The task was cancelled before this call was started.");
  decider.emit("task.cancelled", { by });
  return undefined;
}

const UNANSWERED = "The task was stopped before anyone answered. Ask again if you still need to.";

/**
 * Fails the task, and defers its unclaimed calls instead of ending them, so that `resume` loses nothing. Their
 * approvals are cancelled: nobody should decide on a call that will not run.
 */
export function fail(decider: Decider, error: Notice): void {
  doubtIdleEffects(decider);
  stopChildren(decider, "The task failed");
  for (const call of decider.state.calls) {
    const { onFailure } = phaseOf(call);
    if (onFailure === "ends") decider.observe(call.id, failure("cancelled", UNANSWERED));
    if (onFailure !== "is deferred") continue;
    decider.cancelApproval(call.id, "The task failed.");
    decider.emit("call.deferred", { toolCallId: call.id });
  }
  decider.emit("task.failed", { error });
}

/**
 * An idempotent effect between two tries is not retried once its task ends. An earlier try may have happened, so the
 * effect goes into doubt. Otherwise it would stay running and hold its key for ever.
 */
function doubtIdleEffects(decider: Decider): void {
  for (const effect of decider.state.effects) {
    if (effect.status === "running" && effect.deadline === null) {
      doubt(decider, effect, "The task ended between two tries, and an earlier try gave no result.");
    }
  }
}

/**
 * Takes a failed task up where it stopped. A direct call that has its result is refused: it has nothing left to run.
 */
export function resume(decider: Decider, { by, budget }: CommandOf<"resume">): Refusal | undefined {
  const { status, id } = decider.state;
  if (status !== "failed") {
    const remedy = isFinal(decider.state) ? "Submit a new task." : "It is going on by itself.";
    return { code: "not_resumable", message: `Only a failed task can be resumed, and ${id} is ${status}.`, remedy };
  }
  if (decider.state.parentId) {
    const message = `${id} is a sub-agent's task, and its parent has been told that it failed.`;
    return { code: "not_resumable", message, remedy: `Resume ${decider.state.parentId}, if that has failed too.` };
  }
  if (decider.state.error?.code === "effect_failed") {
    const message = `${id} was stopped to be undone, and its model would go on as if its effects were in place.`;
    return { code: "not_resumable", message, remedy: "Submit a new task." };
  }
  if (decider.state.undoesTask) {
    const remedy = "Ask again to undo the original task, which takes back what is left.";
    return {
      code: "not_resumable",
      message: `${id} is an undo, and the task that it undoes may have changed since.`,
      remedy,
    };
  }
  if (decider.state.directResult?.isError) {
    return {
      code: "not_resumable",
      message: `The one call of ${id} has had its result.`,
      remedy: "Call the tool again.",
    };
  }
  const refusal = refuseResumeAfterUndo(decider);
  if (refusal) return refusal;
  decider.emit("task.resumed", { by, budget: { ...decider.state.budget, ...budget } });
  shareResume(decider);
  for (const intent of decider.state.backlog) request(decider, intent);
  return undefined;
}

/** Records that a schedule skipped a run because this task was unfinished. Every replica may send this. */
export function skip(decider: Decider, { trigger, time }: CommandOf<"skip">): void {
  if (time > (decider.state.skippedTime ?? "")) decider.emit("trigger.skipped", { trigger, time });
}
