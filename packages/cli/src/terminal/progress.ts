import { counted, type EventView, formatDuration } from "@rienda/protocol";
import { changeSummary } from "@rienda/protocol/review/sections";
import { inline, paint } from "./text.ts";

/** What an event says to someone who follows a task. Most of the journal's bookkeeping says nothing. */
export function progressOf(event: EventView, width: number): string[] {
  const line = (mark: string, text: string): string[] => [`  ${mark} ${inline(text, width - 4)}`];
  const [good, bad, wait] = [paint("green", "✓"), paint("red", "✗"), paint("yellow", "!")];
  switch (event.type) {
    case "step.completed": {
      const { step, usage, reply, feedback } = event.data;
      const isAnswer = !feedback && reply.every(({ type }) => type !== "tool-call");
      const said = reply.flatMap((part) =>
        part.type === "text" && part.text.trim() && !isAnswer ? line(paint("dim", "“"), part.text) : [],
      );
      const heading = `${paint("bold", `Step ${step}`)}  ${paint("dim", counted(usage.inputTokens + usage.outputTokens, "token"))}`;
      return [heading, ...said, ...(feedback ? line(wait, feedback.text) : [])];
    }
    case "call.requested":
      return line(paint("cyan", "→"), `${event.data.tool} ${JSON.stringify(event.data.args)}`);
    case "call.observed": {
      const { data } = event;
      if (!data.isError) return line(good, `${data.tool} ${JSON.stringify(data.observation)}`);
      return line(bad, `${data.tool} ${data.observation.error.code}: ${data.observation.error.message}`);
    }
    case "callback.awaited":
      return line(wait, `waiting for its callback: ${JSON.stringify(event.data.progress)}`);
    case "message.received":
      return line(wait, `${event.data.by} ${event.data.interrupt ? "interrupts" : "says"}: ${event.data.text}`);
    case "child.started":
      return line(paint("dim", "·"), `${event.data.agent.name} works on it as ${event.data.taskId}`);
    case "images.returned":
      return line(paint("dim", "·"), `with images: ${event.data.images.map(({ id }) => id).join(", ")}`);
    case "call.retried":
      return line(wait, `trying again: ${event.data.reason}`);
    case "call.watching":
      return line(
        wait,
        event.data.until
          ? `waiting until the last try of ${event.data.effectId} can no longer be running`
          : `waiting for ${event.data.effectId}, which has the same key${event.data.inDoubt ? " and no outcome yet" : ""}`,
      );
    case "call.stalled":
      return line(wait, `${event.data.tool} failed to load, so its call waits until it does. See \`rienda tools\``);
    case "call.paused": {
      const { tool, by, pauseId, reason } = event.data;
      return line(wait, `${tool} waits for ${pauseId}, a pause by ${by}: ${reason}`);
    }
    case "task.queued":
      return line(paint("dim", "·"), `taking its turn in the quota ${event.data.quota}`);
    case "task.waited":
      return line(paint("dim", "·"), `waited ${formatDuration(event.data.ms)} for a worker, which spends no budget`);
    case "task.aborted":
      return line(wait, `${event.data.by} told its running effects to stop`);
    case "quota.warning": {
      const { quota, usedUsd, maxUsd, period } = event.data;
      return line(wait, `quota ${quota}: ${usedUsd} of ${maxUsd} USD spent ${period}`);
    }
    case "key.freed":
      return line(paint("dim", "·"), `the key ${event.data.key} of ${event.data.tool} is free again`);
    case "approval.requested":
    case "approval.updated": {
      const changes = changeSummary(event.data);
      return [
        ...(event.type === "approval.requested"
          ? line(wait, `${event.data.tool} is parked: ${event.data.reason}`)
          : []),
        ...(changes ? line(wait, `earlier votes no longer count: ${changes}`) : []),
      ];
    }
    case "approval.decided": {
      const { decision, by, note, args } = event.data;
      const verb = decision === "reject" ? "rejected" : args ? "edited and approved" : "approved";
      return line(decision === "approve" ? good : bad, `${verb} by ${by}${note ? `: ${note}` : ""}`);
    }
    case "approval.edited": {
      const { by, note, args } = event.data;
      return line(wait, `edited by ${by}${note ? ` (${note})` : ""}: ${JSON.stringify(args)}`);
    }
    case "approval.escalated":
      return line(wait, `escalated to ${event.data.to.join(", ")}`);
    case "question.answered":
      return line(good, `answered by ${event.data.by}`);
    case "effect.claimed":
      return line(paint("dim", "·"), `${event.data.tool} is running, approved by ${event.data.approvedBy}`);
    case "effect.in_doubt":
      return line(wait, `${event.data.effectId} is in doubt. ${event.data.reason}`);
    case "effect.resolved":
      return line(
        wait,
        `${event.data.effectId} ${event.data.outcome.replaceAll("_", " ")}, according to ${event.data.by}`,
      );
    case "model.failed":
      return line(
        wait,
        `${event.data.delayMs > 0 ? `retrying in ${formatDuration(event.data.delayMs)}. ` : ""}${event.data.message}`,
      );
    case "context.compacted":
      return line(paint("dim", "·"), `steps 1 to ${event.data.throughStep} were summarised to fit the context window`);
    case "budget.warning":
      return line(wait, `budget: ${event.data.used} of ${event.data.limit} ${event.data.dimension} used`);
    case "task.resumed":
      return line(wait, `resumed by ${event.data.by}`);
    default:
      return [];
  }
}
