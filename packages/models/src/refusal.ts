import type { LanguageModelV4GenerateResult } from "@ai-sdk/provider";
import { isJsonObject, type JsonObject } from "@rienda/protocol";

/** Finish reasons that mean a filter and that the SDK calls "other": Gemini's newer ones, and those that proxies pass on. */
const FILTERED =
  /^(refusal|content_filter(ed)?|guardrail_intervened|sensitive|model_armor|(image_)?(safety|recitation|prohibited_content)|blocklist|spii)$/i;

/** Gives every reply that was refused or filtered the finish reason "content-filter", which the SDK does only for some. */
export function withRefusalMarked(
  reply: LanguageModelV4GenerateResult,
  isRefusal: boolean,
): LanguageModelV4GenerateResult {
  const { raw } = reply.finishReason;
  return isRefusal || FILTERED.test(raw ?? "") ? { ...reply, finishReason: { unified: "content-filter", raw } } : reply;
}

/** Whether an answer in one of OpenAI's formats, or an event of one, holds a refusal. Beside a call, the SDK hides that. */
export function containsRefusal(answer: unknown): boolean {
  if (!isJsonObject(answer)) return false;
  if (answer.type === "response.refusal.delta" || answer.type === "response.refusal.done") return true;
  const messages = [
    ...objectsIn(answer.choices).flatMap(({ message, delta }) => objectsIn(message ?? delta)),
    ...objectsIn(answer.output ?? answer.item),
  ];
  return messages.some(
    ({ refusal, content }) =>
      (typeof refusal === "string" && refusal !== "") || objectsIn(content).some(({ type }) => type === "refusal"),
  );
}

function objectsIn(value: unknown): JsonObject[] {
  return (Array.isArray(value) ? value : [value]).filter(isJsonObject);
}
