import { budgetInWords } from "./budget.ts";
import { codeInWords } from "./code-words.ts";
import type { EventData, EventType } from "./events.ts";
import type { Json } from "./json.ts";
import { changeSummary } from "./review/sections.ts";
import type { CallContext } from "./story.ts";
import { counted } from "./text.ts";
import { formatDuration } from "./time.ts";

/** The console draws each as an icon with a colour, and the terminal as a mark. */
export type Mood = "start" | "step" | "call" | "allow" | "ask" | "deny" | "good" | "bad" | "wait" | "caution" | "aside";

/** What an event says to a person. Any part may hold foreign text. */
export interface Narration {
  mood: Mood;
  title: string;
  text?: string | null | undefined;
  value?: Json | undefined;
}

function say(mood: Mood, title: string, text?: string | null, value?: Json): Narration {
  return { mood, title, text, value };
}

const VERDICTS = { allow: "is allowed", ask: "needs approval", deny: "is denied" };
const OUTCOMES = { happened: "happened", did_not_happen: "did not happen" };
const STEERINGS = {
  request: "asked for this too",
  parent: "steered a task above this one",
  child: "steered one of its sub-agents",
  thread: "steered an earlier task of its thread",
};

function tokensOf({ inputTokens, outputTokens }: EventData["step.completed"]["usage"]): string {
  return counted(inputTokens + outputTokens, "token");
}

type Teller<Type extends EventType> = (data: EventData[Type], call: CallContext) => Narration | null;

/** `null` marks the journal's bookkeeping, which says nothing. A new event does not compile until it has its row. */
const WORDS: { [Type in EventType]: Teller<Type> | null } = {
  "task.created": ({ owner, steeredBy, undoes, undoesTask, adopts }) => {
    if (adopts) return say("start", `Made to record a late callback of ${adopts.effectId}`);
    if (!undoesTask)
      return say(
        "start",
        `Submitted by ${owner}${steeredBy && !undoes ? `, run by hand by ${steeredBy.join(", ")}` : ""}`,
      );
    const effects = counted(undoesTask.effects.length, "effect");
    return say("start", `Asked for by ${owner}, to take back ${effects} of ${undoesTask.taskId}`, undoesTask.note);
  },
  "task.dequeued": null,
  "task.queued": ({ quota }) => say("aside", `Asked for a place in the quota ${quota}`),
  "task.admitted": null,
  "task.waited": ({ ms }) =>
    ms < 1000 ? null : say("aside", `Waited ${formatDuration(ms)} for a worker, which spends no budget`),
  "task.started": null,
  "task.warning": null,
  "task.succeeded": () => say("good", "Succeeded"),
  "task.failed": ({ error }) => say("bad", `Failed: ${codeInWords(error.code)}`),
  "task.cancelled": ({ by }) => say("bad", `Cancelled by ${by}`),
  "task.aborted": ({ by }) => say("bad", `${by} aborted its running effects`),
  "task.resumed": ({ by }) => say("aside", `Resumed by ${by}`),
  "task.steered": ({ people, through }) => say("aside", `${people.join(", ")} ${STEERINGS[through]}`),
  "undo.requested": () => say("caution", "Its agent asks for what it has done to be taken back"),
  "undo.started": (data) =>
    data.taskId
      ? say("wait", `Its undo is ${data.taskId}`)
      : say("aside", "Nothing was taken back", "reason" in data ? data.reason : null),

  "step.completed": ({ step, usage, reply, feedback, model }) => {
    const isAnswer = !feedback && reply.every((part) => part.type !== "tool-call");
    const said = reply.flatMap((part) => (part.type === "text" && !isAnswer ? part.text : []));
    return say("step", `Step ${step} · ${tokensOf(usage)} · ${model}`, [...said, feedback?.text].join("\n").trim());
  },
  "model.failed": ({ model, delayMs, message }) =>
    say("caution", `${model} failed${delayMs > 0 ? `; retrying in ${formatDuration(delayMs)}` : ""}`, message),
  "context.compacted": ({ throughStep, summary }) =>
    say("aside", `Steps 1 to ${throughStep} were summarised`, null, summary),
  "model.interrupted": ({ model, usage }) => say("aside", `A call to ${model} was cut short after ${tokensOf(usage)}`),
  "budget.warning": ({ dimension, limit }) =>
    say("caution", `Most of the budget of ${budgetInWords(dimension, limit)} is used`),
  "quota.spent": null,
  "quota.warning": ({ quota, usedUsd, maxUsd, period }) =>
    say("caution", `The quota ${quota} is at ${usedUsd} of ${maxUsd} USD ${period}`),

  "plan.updated": null,
  "memory.saved": null,
  "memory.forgotten": null,
  "message.received": ({ by, interrupt, text }) =>
    interrupt ? say("caution", `${by} interrupted`, text) : say("aside", `${by} said`, text),
  "images.returned": ({ images }, { name }) =>
    say("aside", `${name} returned ${counted(images.length, "image")}`, images.map(({ id }) => id).join(", ")),
  "copies.erased": () => say("aside", "Text that came from another task was erased with that task"),
  "trigger.skipped": ({ trigger, time }) =>
    say("caution", `${trigger} skipped ${time}, because this task was unfinished`),

  "child.started": ({ agent, taskId, budget }) =>
    say("aside", `The sub-agent ${agent.name} started as ${taskId}, with up to ${counted(budget.steps, "step")}`),
  "child.reported": null,
  "child.stopped": null,
  "child.spent": null,

  "callback.opened": null,
  "callback.awaited": ({ progress }, { name }) =>
    say("wait", `${name} has started, and waits for its callback`, null, progress ?? undefined),
  "callback.polled": null,
  "callback.received": (_, { name }) => say("aside", `The callback of ${name} came`),

  "call.backlogged": null,
  "call.requested": ({ tool, args }) => say("call", `Call to ${tool}`, null, args),
  "call.judged": ({ verdict: { decision, reason, rule, needs } }, { shortName, isRepeat }) => {
    if (isRepeat) return null;
    if (!needs?.every(({ metBy }) => metBy))
      return say(decision, `${shortName} ${VERDICTS[decision]}`, `${reason} (${rule})`);
    const grants = needs.map((need) => `${need.metBy?.id} (${need.rule})`);
    return say("allow", `${shortName} was approved ahead`, grants.join(", "));
  },
  "call.briefed": ({ preview }, { shortName }) =>
    preview === undefined ? null : say("aside", `${shortName} made a preview for its reviewers`),
  "call.following": (_, { shortName }) => say("aside", `${shortName} waits for the undo before it`),
  "call.reconsidered": ({ verdict: { decision, reason, rule } }, { shortName }) =>
    say(decision, `Under a new policy, ${shortName} ${VERDICTS[decision]}`, `${reason} (${rule})`),
  "call.gated": null,
  "call.watching": ({ effectId, until, inDoubt }) =>
    until
      ? say("wait", `Waiting until the last try of ${effectId} can no longer be running`)
      : say("wait", `Waiting for ${effectId}, which has the same key${inDoubt ? " and no outcome yet" : ""}`),
  "call.stalled": ({ tool }) => say("caution", `${tool} failed to load, so its call waits until it does`),
  "call.paused": ({ by, pauseId, reason, until }, { name }) =>
    say("wait", `Held by a pause of ${by}${until ? ` until ${until}` : ""}: ${name}`, `${reason} (${pauseId})`),
  "call.woken": null,
  "call.retried": ({ reason }) => say("caution", "Trying the call again", reason),
  "call.deferred": null,
  "call.observed": ({ isError, observation }, { name, shortName, outcome }) => {
    if (!isError) return say("good", `${shortName} returned`, null, observation);
    const { code, message } = observation.error;
    if (code !== "cancelled" || !outcome) return say("bad", `${shortName}: ${codeInWords(code)}`, message);
    // The message says that the call may have run, and that has since been answered.
    return outcome === "happened"
      ? say("caution", `${name} was under way when the task was cancelled, and took effect`)
      : say("aside", `${name} was cancelled, and did not take effect`);
  },

  "approval.requested": (data, { shortName }) =>
    say("wait", `${shortName} is parked for a person`, changeSummary(data)),
  "approval.edited": ({ by, note, args }, { name }) => say("wait", `Edited by ${by}: ${name}`, note, args),
  "approval.updated": (data, { name }) => {
    if (data.policyVersion)
      return say("wait", `Now for ${data.approvers.join(" or ") || "any approver"} to decide: ${name}`);
    const changes = changeSummary(data);
    return changes ? say("caution", "The edit changed what reviewers saw", changes) : null;
  },
  "approval.escalated": ({ to }, { name }) => say("wait", `Escalated to ${to.join(", ")}: ${name}`),
  "approval.edit_refused": ({ message }, { name }) =>
    say("caution", `The edit was refused, so it is still ${name}`, message),
  "approval.reminded": (_, { name }) => say("aside", `Reviewers were reminded: ${name}`),
  "approval.decided": ({ decision, args, by, note }, { name, facts }) =>
    decision === "reject"
      ? say("bad", `Rejected by ${by}: ${name}`, note, facts ?? undefined)
      : say("good", `${args ? "Edited and approved" : "Approved"} by ${by}: ${name}`, note, facts ?? undefined),
  "approval.expired": (_, { name }) => say("bad", `The approval of ${name} expired`),
  "approval.cancelled": ({ reason }, { name }) => say("aside", `The approval of ${name} was withdrawn`, reason),

  "grant.created": ({ grant: { id, rule, createdAt, expiresAt } }, { name }) =>
    say(
      "good",
      `Calls like this one are approved for ${formatDuration(expiresAt - createdAt)}: ${name}`,
      `${id} (${rule})`,
    ),

  "question.asked": ({ question }) => say("wait", "The agent asked", question),
  "question.answered": ({ by, answer }) => say("good", `Answered by ${by}`, answer),
  "question.cancelled": null,

  "limit.reserved": null,
  "key.freed": ({ tool, key }) => say("aside", `${tool} may run again with the key ${key}`),
  "keys.suspected": null,
  "effect.claimed": ({ approvedBy }, { shortName }) => say("aside", `${shortName} started, approved by ${approvedBy}`),
  "effect.suspected": (_, { name }) =>
    say("caution", `${name} was not started, because it may have run before the store lost history`),
  "effect.settled": ({ outcome, result }, { name, hasEnded }) => {
    if (!hasEnded) return null;
    return outcome === "happened"
      ? say("good", `${name} is done`, null, result)
      : say("aside", `${name} did not happen`);
  },
  "effect.try_ended": null,
  "effect.released": null,
  "effect.in_doubt": ({ reason }, { name }) => say("caution", `${name} is in doubt`, reason),
  "effect.checked": null,
  "effect.resolved": ({ outcome, by, note }, { name }) =>
    say("aside", `${name} ${OUTCOMES[outcome]}, according to ${by}`, note),
  "effect.conflict": ({ outcome, result }) =>
    say("bad", `Conflict: the tool later reported that it ${OUTCOMES[outcome]}`, null, result),
  "effect.recovered": ({ result }) =>
    say("bad", "The tool ran under a claim that the store lost", null, result ?? undefined),
};

/** An event of a later release, which a client of this one may be sent, says nothing. */
export function narrate<Type extends EventType>(
  { type, data }: { type: Type; data: EventData[Type] },
  call: CallContext,
): Narration | null {
  return WORDS[type]?.(data, call) ?? null;
}
