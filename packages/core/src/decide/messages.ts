import { failure, MAX_ATTACHMENTS } from "@rienda/protocol";
import { messageId } from "../ids.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import { isOpen } from "../task/effect.ts";
import type { TaskState } from "../task/state.ts";
import { effectOfCall, isFinal } from "../task/state.ts";
import { stopChildren } from "./children.ts";
import type { Decider } from "./decider.ts";
import { withdraw } from "./intents.ts";

/** Unread messages and message keys are bounded, because every commit writes them with the task's state. */
const MAX_UNREAD = 50;
const MAX_KEYED = 1000;

export const INTERRUPTED = "A message interrupted the task";

/** Keeps a message for the next step. A turn that is under way goes on, but cannot end the task; see `takeTurn`. */
export function receiveMessage(
  decider: Decider,
  { type: _type, ...message }: CommandOf<"message">,
): Refusal | undefined {
  const { state } = decider;
  const earlier = state.messageKeys?.find(({ key }) => key === message.idempotency?.key);
  if (earlier && earlier.request === message.idempotency?.request) return undefined;
  if (earlier) {
    const remedy = "Use a new key for a new message.";
    return { code: "idempotency_conflict", message: "This Idempotency-Key was used for another message.", remedy };
  }
  const refusal = obstacleTo(state, message);
  if (refusal) return refusal;
  decider.emit("message.received", { id: messageId(state.id, state.seq + 1), ...message });
  if (message.interrupt) interrupt(decider);
  return undefined;
}

function obstacleTo(state: TaskState, message: Omit<CommandOf<"message">, "type">): Refusal | undefined {
  const { id, status, unread = [], messageKeys = [], attachments = [] } = state;
  if (isFinal(state)) {
    const remedy = status === "failed" ? "Resume it first, or submit a new task." : "Submit a new task.";
    return { code: "task_finished", message: `Task ${id} has already ${status}.`, remedy };
  }
  if (!state.agent)
    return {
      code: "no_agent",
      message: `Task ${id} is one direct call, so no model would read it.`,
      remedy: "Cancel it instead.",
    };
  const excess = [
    unread.length >= MAX_UNREAD && `${MAX_UNREAD} unread messages`,
    message.idempotency && messageKeys.length >= MAX_KEYED && `${MAX_KEYED} messages with an Idempotency-Key`,
    message.attachments.length > 0 &&
      attachments.length + message.attachments.length > MAX_ATTACHMENTS &&
      `${MAX_ATTACHMENTS} attachments`,
  ].find(Boolean);
  if (!excess) return undefined;
  return {
    code: "too_many_messages",
    message: `A task takes at most ${excess}.`,
    remedy: "Wait for it, or submit a new task.",
  };
}

/** Ends every call that can still be stopped for certain. A call with an open effect must run to its end. */
function interrupt(decider: Decider): void {
  stopChildren(decider, INTERRUPTED);
  for (const { id } of decider.state.calls) {
    const effect = effectOfCall(decider.state, id);
    if (effect && isOpen(effect)) continue;
    decider.cancelApproval(id, `${INTERRUPTED}.`);
    decider.observe(id, failure("cancelled", `${INTERRUPTED} before this call had a result. It changed nothing.`));
  }
  for (const intent of decider.state.backlog) withdraw(decider, intent, `${INTERRUPTED}, so this call was not run.`);
}
