import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModelV4Message } from "@ai-sdk/provider";
import { generateText, type ModelMessage, tool } from "ai";
import { z } from "zod";

// One model turn for the peers: through `generateText`, or with DIRECT set, through the provider as Rienda does.

export type Message = LanguageModelV4Message;

export interface Turn {
  message: Message;
  call: { id: string; n: number } | undefined;
  text: string;
}

const INSTRUCTIONS = "Double the numbers.";
const DESCRIPTION = "Doubles a number.";
const inputSchema = z.object({ n: z.number() });
const model = createOpenAICompatible({ name: "bench", baseURL: process.env.MODEL_URL ?? "" })("bench");
const tools = { double: tool({ description: DESCRIPTION, inputSchema }) };
const wireTools = [
  {
    type: "function" as const,
    name: "double",
    description: DESCRIPTION,
    inputSchema: z.toJSONSchema(inputSchema) as object,
  },
];

function turnOf(text: string, call: { toolCallId: string; input: unknown } | undefined): Turn {
  if (!call) return { text, call: undefined, message: { role: "assistant", content: [{ type: "text", text }] } };
  const { toolCallId } = call;
  const input = inputSchema.parse(call.input);
  return {
    text,
    call: { id: toolCallId, n: input.n },
    message: { role: "assistant", content: [{ type: "tool-call", toolCallId, toolName: "double", input }] },
  };
}

export async function takeTurn(messages: Message[]): Promise<Turn> {
  if (!process.env.DIRECT) {
    const { text, toolCalls } = await generateText({
      model,
      instructions: INSTRUCTIONS,
      messages: messages as ModelMessage[],
      tools,
      maxRetries: 0,
    });
    return turnOf(text, toolCalls[0]);
  }
  const { content } = await model.doGenerate({
    prompt: [{ role: "system", content: INSTRUCTIONS }, ...messages],
    tools: wireTools,
  });
  const call = content.find((part) => part.type === "tool-call");
  return turnOf(
    content.find((part) => part.type === "text")?.text ?? "",
    call && { toolCallId: call.toolCallId, input: JSON.parse(call.input) },
  );
}

export function opening(input: string): Message {
  return { role: "user", content: [{ type: "text", text: input }] };
}

export function runTool({ id, n }: NonNullable<Turn["call"]>): Message {
  return {
    role: "tool",
    content: [
      { type: "tool-result", toolCallId: id, toolName: "double", output: { type: "json", value: { doubled: n * 2 } } },
    ],
  };
}
