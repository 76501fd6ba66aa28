import type {
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4Reasoning,
  LanguageModelV4StreamPart,
  LanguageModelV4Text,
  SharedV4ProviderMetadata,
} from "@ai-sdk/provider";
import { MAX_REPLY_BYTES } from "@rienda/protocol";
import { TooLarge } from "./failures.ts";
import { containsRefusal, withRefusalMarked } from "./refusal.ts";

type Written = LanguageModelV4Text | LanguageModelV4Reasoning;

/** Gathers a stream into the reply that the same call would have given whole. One that breaks off gives none. */
export async function gather(
  stream: AsyncIterable<LanguageModelV4StreamPart>,
  onText: (text: string) => void,
): Promise<LanguageModelV4GenerateResult> {
  const content: LanguageModelV4Content[] = [];
  const open = new Map<string, Written>();
  let modelId: string | undefined;
  let isRefusal = false;
  let size = 0;
  let warnings: LanguageModelV4GenerateResult["warnings"] = [];

  for await (const part of stream) {
    if ("delta" in part) size += part.delta.length;
    if (size > MAX_REPLY_BYTES) throw new TooLarge();
    switch (part.type) {
      case "text-start":
      case "reasoning-start":
      case "text-delta":
      case "reasoning-delta":
      case "text-end":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const name = `${type} ${part.id}`;
        const written: Written = open.get(name) ?? { type, text: "" };
        if (!open.has(name)) content.push(written);
        if (part.type.endsWith("-end")) open.delete(name);
        else open.set(name, written);
        if ("delta" in part) written.text += part.delta;
        // A signature can come with any of the three.
        if (part.providerMetadata) written.providerMetadata = merged(written.providerMetadata, part.providerMetadata);
        if (part.type === "text-delta") onText(part.delta);
        break;
      }
      case "tool-call":
      case "custom":
        content.push(part);
        break;
      case "stream-start":
        warnings = part.warnings;
        break;
      case "response-metadata":
        modelId = part.modelId ?? modelId;
        break;
      case "raw":
        isRefusal ||= containsRefusal(part.rawValue);
        break;
      case "error":
        throw part.error instanceof Error ? part.error : new Error(JSON.stringify(part.error));
      case "finish": {
        const { finishReason, usage } = part;
        const wasGiven = finishReason.raw !== undefined || !["other", "error"].includes(finishReason.unified);
        if (wasGiven)
          return withRefusalMarked({ content, finishReason, usage, response: { modelId }, warnings }, isRefusal);
      }
    }
  }
  throw new Error("The stream ended before the reply did.");
}

function merged(earlier: SharedV4ProviderMetadata = {}, later: SharedV4ProviderMetadata): SharedV4ProviderMetadata {
  const providers = Object.entries(later).map(([provider, fields]) => [provider, { ...earlier[provider], ...fields }]);
  return { ...earlier, ...Object.fromEntries(providers) };
}
