import {
  approvalView,
  EFFECT_FAILED_EVENT,
  effectView,
  NOTIFIED_EVENTS,
  questionView,
  surroundingsOf,
  type Transition,
  taskView,
} from "@rienda/core";
import { flatMapped, type Json } from "@rienda/protocol";
import type { Notification } from "../ports/outbox.ts";

/** Tells a receiver that displays an approval to redraw it, because its call has ended. Not sent to webhooks. */
export const CONCLUDED = "approval.concluded";

/** An event's notifications are stored in the event's own commit, so that a crash cannot lose them. */
export function notificationsIn(transitions: readonly Transition[]): Notification[] {
  // An answer may hold another task's text. An erasure cannot reach into the outbox, so that is read from the journal later.
  let all = flatMapped(transitions, (transition) => {
    const { event, after } = transition;
    const mayHaveCopies = event.type === "task.succeeded" && (after.copiedFrom || after.usedBelow);
    return mayHaveCopies ? [{ taskId: after.id, seq: event.seq, type: event.type }] : notificationsOf(transition);
  });
  for (const { event, after, failed } of transitions) {
    if (!failed) continue;
    // The outbox holds one notification for each `seq`. So this one takes that of an event which sends none or, failing
    // that, replaces the redrawing of an approval.
    const free = transitions.findLast((other) => all.every(({ seq }) => seq !== other.event.seq));
    const { seq } = free?.event ?? event;
    const news = { at: event.at, data: effectView(failed) as Json };
    all = [...all.filter((other) => other.seq !== seq), { taskId: after.id, seq, type: EFFECT_FAILED_EVENT, news }];
  }
  return all;
}

export function notificationsOf({ event, after, approval, question, effect, concluded }: Transition): Notification[] {
  const { type, seq, at } = event;
  const last = concluded?.at(-1);
  if (last?.status === "approved")
    return [{ taskId: after.id, seq, type: CONCLUDED, news: { at, data: { id: last.id } } }];
  // An adopter has its original's metadata, so a receiver could take its ending for a second success of that work.
  if (after.adopts && type === "task.succeeded") return [];
  if (!(NOTIFIED_EVENTS as readonly string[]).includes(type)) return [];
  const data =
    (event.type === "quota.warning" || event.type === "trigger.skipped"
      ? { id: after.id, taskId: after.id, ...event.data }
      : undefined) ??
    (approval && { ...approvalView(approval), ...surroundingsOf(after) }) ??
    (question && questionView(question)) ??
    (effect && effectView(effect)) ??
    // The input is not in the state. It never changes, so it is added later, when a delivery is made.
    taskView(after, null, Date.parse(at));
  return [{ taskId: after.id, seq, type, news: { at, data: data as Json } }];
}
