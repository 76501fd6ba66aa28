import type { TaskEvent } from "@rienda/protocol";
import type { Command, Refusal } from "../task/commands.ts";
import type { Holders } from "../task/ledger.ts";
import type { Tallies } from "../task/limits.ts";
import { queuedSince, type TaskState } from "../task/state.ts";
import { waitedMs } from "../task/time.ts";
import { edit, park, remind, vote } from "./approvals.ts";
import { callBack } from "./callbacks.ts";
import { judge, refuseCall, reportRead, stall, unstall } from "./calls.ts";
import { renewLeads, reportToParent, startChildren } from "./children.ts";
import { followUp, passTime } from "./consequences.ts";
import { Decider, type World } from "./decider.ts";
import { reportCheck, resolve } from "./doubts.ts";
import { reclaim, reportEffect } from "./effects.ts";
import { freeUndoneKey } from "./freeing.ts";
import { cancel, create, heedFamily, resume, skip } from "./lifecycle.ts";
import { receiveMessage } from "./messages.ts";
import { answer } from "./questions.ts";
import { takePlaces } from "./quotas.ts";
import { loseRunner, redeliver } from "./retries.ts";
import { askAgain, noteSteerers } from "./steering.ts";
import { takeTurn } from "./turns.ts";

/** What `decide` made of one command. Nothing of it is true until it is committed. */
export interface Decided {
  events: TaskEvent[];
  /** The state after each event. */
  states: TaskState[];
  /** The state and the holders with those events folded in. */
  state: TaskState;
  holders: Holders;
  tallies: Tallies;
  refusal: Refusal | undefined;
}

/**
 * Commands that report work already done. Timers are applied after these and before all others, so that a deadline can
 * stop new work but never throws away a result that has arrived.
 */
const RESULTS = new Set<Command["type"]>(["completeStep", "failModel", "compact", "reportRead", "reportEffect"]);

/** The only way in which a task changes. Pure: no I/O, no clock, no randomness. */
export function decide(state: TaskState | undefined, command: Command, world: World): Decided {
  // A cancel cannot know whether a worker had the task, and ends it either way. So it neither credits time nor checks it.
  const isUntimed = !state || (command.type === "cancel" && queuedSince(state) !== null);
  const decider = new Decider(state, world, isUntimed ? 0 : waitedMs(state, world.takenAt ?? world.now));
  // Both come first, so that a child which has been stopped claims nothing, and a result which is in beats a deadline.
  if (state) heedFamily(decider);
  if (!isUntimed && !RESULTS.has(command.type)) passTime(decider);
  const refusal = carryOut(decider, command) ?? undefined;
  if (!state) heedFamily(decider);
  if (world.earlier && state?.isInLine && decider.state.isInLine) {
    decider.emit("task.dequeued", { earlier: world.earlier });
    noteSteerers(decider, world.earlierSteerers ?? [], "thread");
  }
  if (decider.state.steeredBy !== state?.steeredBy) renewLeads(decider);
  passTime(decider);
  freeUndoneKey(decider);
  startChildren(decider);
  followUp(decider);
  remind(decider);
  takePlaces(decider);
  reportToParent(decider);
  const { events, states, holders, tallies } = decider;
  return { events, states, state: decider.state, holders, tallies, refusal };
}

// biome-ignore lint/suspicious/noConfusingVoidType: only a person's command can be refused; the others return nothing
function carryOut(decider: Decider, command: Command): Refusal | void {
  switch (command.type) {
    case "create":
      return create(decider, command);
    case "cancel":
      return cancel(decider, command);
    case "resume":
      return resume(decider, command);
    case "message":
      return receiveMessage(decider, command);
    case "askAgain":
      return askAgain(decider, command);
    case "skip":
      return skip(decider, command);
    case "callBack":
      return callBack(decider, command);
    case "tick":
      return;
    case "start":
    case "completeStep":
    case "failModel":
    case "compact":
    case "end":
      return takeTurn(decider, command);
    case "refuseCall":
      return refuseCall(decider, command);
    case "judge":
      return judge(decider, command);
    case "reportRead":
      return reportRead(decider, command);
    case "redeliver":
      return redeliver(decider, command);
    case "loseRunner":
      return loseRunner(decider, command);
    case "stall":
      return stall(decider, command);
    case "unstall":
      return unstall(decider, command);
    case "edit":
      return edit(decider, command);
    case "park":
      return park(decider, command);
    case "vote":
      return vote(decider, command);
    case "answer":
      return answer(decider, command);
    case "reclaim":
      return reclaim(decider, command);
    case "reportEffect":
      return reportEffect(decider, command);
    case "reportCheck":
      return reportCheck(decider, command);
    case "resolve":
      return resolve(decider, command);
  }
}
