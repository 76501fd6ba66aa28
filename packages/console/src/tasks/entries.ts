import type { EventView, Json } from "@rienda/protocol";
import { budgetInWords } from "@rienda/protocol/budget";
import { changeSummary } from "@rienda/protocol/review/sections";
import { counted } from "@rienda/protocol/text";
import { formatDuration } from "@rienda/protocol/time";
import { ArrowRight, Check, Flag, Hand, Info, type LucideIcon, Scale, Sparkle, TriangleAlert, X } from "lucide-react";
import { codeInWords } from "../ui/codes.ts";
import { dollars, span } from "../ui/format.ts";
import type { Tone } from "../ui/tags.tsx";
import type { CallContext } from "./story.ts";

export interface Entry {
  tone: Tone;
  icon: LucideIcon;
  title: string;
  text?: string | null;
  value?: Json;
  /** The request that it is about. */
  href?: string;
}

const good = { tone: "good", icon: Check } as const;
const bad = { tone: "bad", icon: X } as const;
const wait = { tone: "warn", icon: Hand } as const;
const caution = { tone: "warn", icon: TriangleAlert } as const;
const aside = { tone: "neutral", icon: Info } as const;

const VERDICTS = {
  allow: ["neutral", "is allowed"],
  ask: ["warn", "needs approval"],
  deny: ["bad", "is denied"],
} as const;

const STEERINGS = {
  request: "asked for this too",
  parent: "steered a task above this one",
  child: "steered one of its sub-agents",
  thread: "steered an earlier task of its thread",
} as const;

/** What an event says in the timeline. The journal's bookkeeping says nothing. */
export function entryOf({ type, data }: EventView, call: CallContext | undefined): Entry | undefined {
  const name = call?.name ?? "The call";
  const shortName = call?.shortName ?? ("tool" in data ? data.tool : name);
  const ofApproval = { href: `/approvals/${call?.approvalId}` };
  switch (type) {
    case "task.created":
      return {
        tone: "neutral",
        icon: Flag,
        title: `Submitted by ${data.owner}${data.steeredBy ? `, run by hand by ${data.steeredBy.join(", ")}` : ""}`,
      };
    case "task.steered":
      return { ...aside, title: `${data.people.join(", ")} ${STEERINGS[data.through]}` };
    case "step.completed": {
      const { step, usage, reply, feedback, model } = data;
      const isAnswer = !feedback && reply.every((part) => part.type !== "tool-call");
      const said = reply.flatMap((part) => (part.type === "text" && !isAnswer ? part.text : []));
      const title = `Step ${step} · ${counted(usage.inputTokens + usage.outputTokens, "token")} · ${model}`;
      return { tone: "info", icon: Sparkle, title, text: [...said, feedback?.text ?? ""].join("\n").trim() };
    }
    case "call.requested":
      return { tone: "neutral", icon: ArrowRight, title: `Call to ${data.tool}`, value: data.args };
    case "call.judged": {
      if (call?.isRepeat) return undefined;
      const [tone, words] = VERDICTS[data.verdict.decision];
      return {
        tone,
        icon: Scale,
        title: `${shortName} ${words}`,
        text: `${data.verdict.reason} (${data.verdict.rule})`,
      };
    }
    case "call.observed":
      // What was said at the cancel, that it may have run, has since been answered.
      if (data.isError && data.observation.error.code === "cancelled" && call?.outcome === "happened")
        return { ...caution, title: `${name} was under way when the task was cancelled, and took effect` };
      if (data.isError && data.observation.error.code === "cancelled" && call?.outcome)
        return { ...aside, title: `${name} was cancelled, and did not take effect` };
      return data.isError
        ? {
            ...bad,
            title: `${shortName}: ${codeInWords(data.observation.error.code)}`,
            text: data.observation.error.message,
          }
        : { ...good, title: `${shortName} returned`, value: data.observation };
    case "callback.awaited":
      return { ...wait, title: `${name} has started, and waits for its callback`, value: data.progress ?? undefined };
    case "callback.received":
      return { ...aside, title: `The callback of ${name} came` };
    case "message.received":
      return {
        ...(data.interrupt ? caution : aside),
        title: `${data.by} ${data.interrupt ? "interrupted" : "said"}`,
        text: data.text,
      };
    case "images.returned":
      return { ...aside, title: `${name} returned ${counted(data.images.length, "image")}` };
    case "child.started":
      return {
        ...aside,
        title: `The sub-agent ${data.agent.name} started, with up to ${counted(data.budget.steps, "step")}`,
      };
    case "trigger.skipped":
      return { ...caution, title: `${data.trigger} skipped ${data.time}, because this task was unfinished` };
    case "call.retried":
      return { ...caution, title: "Trying the call again", text: data.reason };
    case "call.stalled":
      return { ...caution, title: `${data.tool} failed to load, so its call waits until it does` };
    case "call.paused":
      return { ...wait, title: `Held by a pause of ${data.by}: ${name}`, text: data.reason };
    case "call.watching":
      if (data.until)
        return { ...wait, title: `Waiting until the last try of ${data.effectId} can no longer be running` };
      return { ...wait, title: `Waiting for ${data.effectId}, which has the same key` };
    case "approval.requested":
      return { ...wait, title: `${shortName} is parked for a person`, text: changeSummary(data), ...ofApproval };
    case "approval.updated": {
      const text = changeSummary(data);
      return text ? { ...caution, title: "The edit changed what reviewers saw", text } : undefined;
    }
    case "approval.decided": {
      const verb = data.decision === "reject" ? "Rejected" : data.args ? "Edited and approved" : "Approved";
      return {
        ...(data.decision === "approve" ? good : bad),
        title: `${verb} by ${data.by}: ${name}`,
        text: data.note,
        value: call?.facts ?? undefined,
        ...ofApproval,
      };
    }
    case "approval.edited":
      return { ...wait, title: `Edited by ${data.by}: ${name}`, text: data.note, value: data.args, ...ofApproval };
    case "approval.escalated":
      return { ...wait, title: `Escalated to ${data.to.join(", ")}: ${name}` };
    case "approval.reminded":
      return { ...aside, title: `Reviewers were reminded: ${name}`, ...ofApproval };
    case "approval.expired":
      return { ...bad, title: `The approval of ${name} expired` };
    case "approval.cancelled":
      return { ...aside, title: `The approval of ${name} was withdrawn`, text: data.reason };
    case "question.asked":
      return { ...wait, title: "The agent asked", text: data.question };
    case "question.answered":
      return { ...good, title: `Answered by ${data.by}`, text: data.answer };
    case "effect.claimed":
      return { ...aside, title: `${shortName} started, approved by ${data.approvedBy}` };
    case "effect.settled":
      if (!call?.hasEnded) return undefined;
      return data.outcome === "happened"
        ? { ...good, title: `${name} is done`, value: data.result }
        : { ...aside, title: `${name} did not happen` };
    case "effect.in_doubt":
      return { ...caution, title: `${name} is in doubt`, text: data.reason };
    case "effect.resolved":
      return {
        ...aside,
        title: `${name} ${data.outcome.replaceAll("_", " ")}, according to ${data.by}`,
        text: data.note,
      };
    case "effect.recovered":
      return { ...bad, title: "The tool ran under a claim that the store lost", value: data.result ?? undefined };
    case "effect.conflict":
      return {
        ...bad,
        title: `Conflict: the tool later reported that it ${data.outcome.replaceAll("_", " ")}`,
        value: data.result,
      };
    case "model.failed":
      return {
        ...caution,
        title: `${data.model} failed${data.delayMs > 0 ? `; retrying in ${formatDuration(data.delayMs)}` : ""}`,
        text: data.message,
      };
    case "model.interrupted": {
      const tokens = counted(data.usage.inputTokens + data.usage.outputTokens, "token");
      return { ...aside, title: `A call to ${data.model} was cut short after ${tokens}` };
    }
    case "context.compacted":
      return { ...aside, title: `Steps 1 to ${data.throughStep} were summarised`, value: data.summary };
    case "budget.warning":
      return { ...caution, title: `Most of the budget of ${budgetInWords(data.dimension, data.limit)} is used` };
    case "task.queued":
      return { ...aside, title: `Asked for a place in the quota ${data.quota}` };
    case "task.waited":
      return data.ms < 1000 ? undefined : { ...aside, title: `Waited ${span(data.ms)} for a worker` };
    case "task.aborted":
      return { ...bad, title: `${data.by} aborted its running effects` };
    case "quota.warning":
      return { ...caution, title: `The quota ${data.quota} is at ${dollars(data.usedUsd)} of ${dollars(data.maxUsd)}` };
    case "key.freed":
      return { ...aside, title: `${data.tool} may run again with the key ${data.key}` };
    case "task.resumed":
      return { ...aside, title: `Resumed by ${data.by}` };
    case "task.succeeded":
      return { ...good, title: "Succeeded" };
    case "task.failed":
      return { ...bad, title: `Failed: ${codeInWords(data.error.code)}` };
    case "task.cancelled":
      return { ...bad, title: `Cancelled by ${data.by}` };
    default:
      return undefined;
  }
}
