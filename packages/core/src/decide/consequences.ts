import { digest } from "@rienda/protocol";
import { DIMENSIONS, exhaustion, WARNING_SHARE } from "../budget.ts";
import { gistsOf } from "../call/open-calls.ts";
import { awaitedKeyOf, isSetAside } from "../call/phases.ts";
import type { Call } from "../task/call.ts";
import { isFinal, type TaskState, usageOf } from "../task/state.ts";
import { applyApprovalTimers } from "./approvals.ts";
import { applyCallbackDeadlines } from "./callbacks.ts";
import { applyCallerDeadlines } from "./callers.ts";
import { REJECTED_BEFORE, wasRejected } from "./calls.ts";
import type { Decider } from "./decider.ts";
import { applyDeadlines } from "./effects.ts";
import { blockerOf, duplicateOf, holderInTheWay } from "./keys.ts";
import { fail } from "./lifecycle.ts";
import { suspectWaitingKeys, warnOfLoss } from "./lost-history.ts";
import { wakeIfUnpaused } from "./pauses.ts";
import { renewDoubts } from "./retries.ts";
import { advanceUndos, undoAccountOf } from "./task-undo.ts";

const DIRECT_ACCOUNT = { evidence: ["The output is the tool's own result."], limitations: ["No agent took part."] };

/**
 * Applies every timer that has run out. It runs with each command, so that no rule depends on a punctual sweeper: a
 * vote that comes after its deadline must find the approval expired.
 */
export function passTime(decider: Decider): void {
  warnOfLoss(decider);
  suspectWaitingKeys(decider);
  renewDoubts(decider);
  applyDeadlines(decider);
  applyCallbackDeadlines(decider);
  applyApprovalTimers(decider);
  applyCallerDeadlines(decider);
  warnOfBudget(decider);
  const { state, spentMs } = decider;
  if (state.activeSince !== null && spentMs >= state.budget.seconds * 1000) {
    fail(decider, exhaustion("seconds", state.budget));
  }
}

/** Warns once of each dimension that is nearly spent, while there is still enough left to finish. */
export function warnOfBudget(decider: Decider): void {
  if (isFinal(decider.state)) return;
  const { budget, warnedOf } = decider.state;
  const usage = { ...usageOf(decider.state, decider.now), seconds: decider.spentMs / 1000 };
  for (const dimension of DIMENSIONS) {
    const limit = budget[dimension];
    const used = usage[dimension];
    // A timer fires at exactly this share. Without the tolerance, a rounding error could make it fire to no effect.
    if (limit && used >= limit * WARNING_SHARE - 1e-9 && !warnedOf.includes(dimension)) {
      decider.emit("budget.warning", { dimension, used, limit });
    }
  }
}

/**
 * Runs after every command, so that a task is never left with nothing that can move it. It ends the waits that have
 * lost their reason, and fails a task whose calls all wait for more budget, so that it can be resumed.
 */
export function followUp(decider: Decider, before: TaskState | undefined, isTick: boolean): void {
  if (isFinal(decider.state) || decider.state.isInLine) return;
  const touched = new Set(decider.events.map(({ data }) => ("toolCallId" in data ? data.toolCallId : "")));
  const hasNewRejection = decider.state.rejected !== before?.rejected;
  for (const { call, id, rules, awaitedKey: key } of gistsOf(decider.state.calls)) {
    if (rules.wokenBy !== "its key") continue;
    // Another task's change to a key arrives as a tick, so other commands need not read every call's key.
    const mayHaveChanged = isTick || touched.has(id) || (key !== undefined && decider.shared.changed.has(key));
    if ((mayHaveChanged || hasNewRejection) && wasRejected(decider.state, call, call.judgement)) {
      decider.cancelApproval(call.id, "A person rejected the same action.");
      decider.observe(call.id, REJECTED_BEFORE);
    } else if (mayHaveChanged) {
      reviewWait(decider, call);
    }
  }
  for (const { call, rules } of gistsOf(decider.state.calls))
    if (typeof rules.wokenBy === "function") wakeIfUnpaused(decider, call);
  advanceUndos(decider);

  const { calls, backlog, budget, directResult, undoesTask } = decider.state;
  const account = undoesTask ? undoAccountOf(undoesTask) : DIRECT_ACCOUNT;
  if (directResult?.isError)
    fail(decider, { ...directResult.observation.error, ...(undoesTask && { code: "not_undone" }) });
  else if (directResult) decider.emit("task.succeeded", { output: directResult.observation, ...account });

  const isStarved = calls.length + backlog.length > 0 && calls.every(isSetAside);
  if (isStarved) fail(decider, exhaustion(backlog.length > 0 ? "toolCalls" : "approvals", budget));
}

/**
 * Ends a wait that another effect under the same key has made pointless. Otherwise people would be asked to
 * approve what is already done, and a call would wait for a key that is free.
 */
function reviewWait(decider: Decider, call: Call): void {
  const { id: toolCallId, phase } = call;
  const holder = holderInTheWay(decider, call, awaitedKeyOf(call));
  const blocker = call.phase === "watching" ? call.blocker : null;

  if (holder?.status === "done") {
    decider.cancelApproval(toolCallId, `Effect ${holder.effectId} has already done this.`);
    decider.observe(toolCallId, duplicateOf(decider, call, holder));
  } else if (blocker && !holder) {
    decider.emit("call.woken", { toolCallId });
  } else if (holder && (blocker ? digest(blocker) !== digest(blockerOf(holder)) : phase === "deferred")) {
    decider.emit("call.watching", { toolCallId, ...blockerOf(holder) });
  }
}
