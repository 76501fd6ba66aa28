import type { CommandOf } from "@rienda/core";
import { backOffMs, kindOfFile, type Notice, type Spend } from "@rienda/protocol";
import type { ModelFailure } from "../../ports/model.ts";
import { filesIn } from "./files.ts";
import type { PlannedCall } from "./plan.ts";
import type { Situation } from "./situation.ts";
import { outputReserve, roomIn, spendOf } from "./sizing.ts";

/** While a fallback model remains, the current model gets this many attempts, and waits at most this long. */
const ATTEMPTS_BEFORE_FALLBACK = 2;
const LONGEST_WAIT_BEFORE_FALLBACK_MS = 10_000;

/** The only place that retries a model. A wait is a delayed job, which frees the worker and survives a restart. */
export function commandForFailure(
  situation: Situation,
  planned: PlannedCall,
  failure: ModelFailure,
  durationMs: number,
  usage: Spend = spendOfFailure(situation, planned, failure),
): CommandOf<"failModel"> {
  const { turn, models, model, maxAttempts } = situation;
  const { kind, message, retryAfterMs } = failure;
  const attempts = turn.modelFailures + 1;
  const failed = { model, usage, durationMs, message, delayMs: 0, nextModelIndex: turn.modelIndex };
  const command = (
    change: Partial<typeof failed> & { contextWindow?: number },
    error?: Notice,
  ): CommandOf<"failModel"> => ({
    type: "failModel",
    seq: turn.seq,
    failure: { ...failed, ...change },
    error,
  });

  if (kind === "overflow") {
    const error =
      attempts >= maxAttempts
        ? {
            code: "context_overflow",
            message: `${model} refused the prompt as too long, even when shortened. ${message}`,
          }
        : undefined;
    return command({ contextWindow: smallerWindow(situation, planned, failure) }, error);
  }
  const delayMs = Math.max(retryAfterMs ?? 0, retryAfterMs === undefined ? backOffMs(attempts) : 100);
  const isHopeless = kind === "lasting" || attempts >= maxAttempts;
  if (
    turn.modelIndex + 1 < models.length &&
    (isHopeless || attempts >= ATTEMPTS_BEFORE_FALLBACK || delayMs > LONGEST_WAIT_BEFORE_FALLBACK_MS)
  ) {
    return command({ nextModelIndex: turn.modelIndex + 1 });
  }
  if (!isHopeless) return command({ delayMs });
  const tries = attempts > 1 ? ` after ${attempts} attempts` : "";
  return command(
    {},
    { code: "model_error", message: `${model} failed${tries}. ${message} ${remedyFor(planned, failure)}` },
  );
}

function remedyFor({ request }: PlannedCall, { kind }: ModelFailure): string {
  const types = new Set(filesIn(request.prompt).flatMap((file) => (kindOfFile(file) === "text" ? [] : file.mediaType)));
  if (kind !== "lasting" || types.size === 0) return "Resume the task once that is put right.";
  return `The prompt has attachments of type ${[...types].join(", ")}. If this model cannot take those, use one that can, or send their text.`;
}

/** Whether a failed call was billed cannot be known, so its input is counted. */
function spendOfFailure(situation: Situation, { inputTokens }: PlannedCall, { unsent }: ModelFailure): Spend {
  return unsent
    ? { inputTokens: 0, outputTokens: 0, costUsd: 0, estimated: false }
    : spendOf(situation, { inputTokens, outputTokens: 0 }, false);
}

/** After an overflow, picks a window small enough that the refused request is never sent again unchanged. */
function smallerWindow(situation: Situation, planned: PlannedCall, { statedWindow }: ModelFailure): number {
  const { inputTokens, request } = planned;
  if (!statedWindow) return inputTokens;
  const shortensPrompt = roomIn(situation, statedWindow) < inputTokens * 0.9;
  const shortensOutput = outputReserve(situation, statedWindow) < request.maxOutputTokens;
  return shortensPrompt || shortensOutput ? statedWindow : inputTokens;
}
