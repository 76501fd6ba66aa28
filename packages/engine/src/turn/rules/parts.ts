import { callId } from "@rienda/core";
import {
  clip,
  excessIn,
  isJsonObject,
  type JsonObject,
  MAX_JSON_DEPTH,
  MAX_REPLY_BYTES,
  MAX_REPLY_CALLS,
  mapStrings,
  nestsDeeperThan,
  parseJson,
  type ReplyPart,
} from "@rienda/protocol";
import type { ModelReply } from "../../ports/model.ts";
import { wireName } from "./offer.ts";

export interface ProposedCall {
  toolCallId: string;
  /** The tool's name as the model wrote it. */
  name: string;
  args: JsonObject;
  /** The arguments, if they were not a JSON object. */
  unreadable: string | undefined;
}

/**
 * A reply in a form that any provider accepts back: Rienda's own call ids, legal names, objects for arguments
 * and no broken surrogates. Everything else, signatures included, is kept as it came. If the calls' arguments together
 * pass the limits, `excess` says how, and none of them is kept.
 */
export function partsOf(
  { content }: ModelReply,
  taskId: string,
  step: number,
): { reply: ReplyPart[]; calls: ProposedCall[]; excess: string | undefined } {
  const read = content.flatMap((part) => (isCall(part) ? [readArguments(part.input)] : []));
  const excess = excessIn(read.map((args) => args ?? null));
  const reply: ReplyPart[] = [];
  const calls: ProposedCall[] = [];
  for (const part of content) {
    const provided = part.providerMetadata
      ? { providerOptions: part.providerMetadata as Record<string, JsonObject> }
      : {};
    if (part.type === "text" || part.type === "reasoning") {
      reply.push({ type: part.type, text: part.text.toWellFormed(), ...provided });
    } else if (part.type === "custom") {
      reply.push({ type: "custom", kind: part.kind, ...provided });
    } else if (isCall(part)) {
      const toolCallId = callId(taskId, step, calls.length + 1);
      const name = clip(part.toolName, 200).toWellFormed();
      const args = excess ? {} : read[calls.length];
      const unreadable = args ? undefined : clip(part.input, 10_000).toWellFormed();
      calls.push({ toolCallId, name, args: args ?? {}, unreadable });
      reply.push({
        type: "tool-call",
        toolCallId,
        toolName: wireName(name),
        input: args ?? {},
        ...(args ? {} : { rawInput: unreadable }),
        ...provided,
      });
    }
  }
  return { reply, calls, excess };
}

type Part = ModelReply["content"][number];

function isCall(part: Part): part is Extract<Part, { type: "tool-call" }> {
  return part.type === "tool-call" && !part.providerExecuted;
}

/** No model writes this much within its output limit, and even storing such a reply would stall other tasks. */
export function oversizeOf({ content }: ModelReply): string | undefined {
  if (content.filter(isCall).length > MAX_REPLY_CALLS) return `more than ${MAX_REPLY_CALLS} calls`;
  return Buffer.byteLength(JSON.stringify(content)) > MAX_REPLY_BYTES
    ? `more than ${MAX_REPLY_BYTES} bytes`
    : undefined;
}

function readArguments(text: string): JsonObject | undefined {
  if (text.trim() === "") return {};
  const value = parseJson(text);
  if (!isJsonObject(value) || nestsDeeperThan(value, MAX_JSON_DEPTH)) return undefined;
  // JSON stores -0 as 0, so a round trip makes the arguments equal to what will be stored.
  return mapStrings(JSON.parse(JSON.stringify(value)), (string) => string.toWellFormed()) as JsonObject;
}
