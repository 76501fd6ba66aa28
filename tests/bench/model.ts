// The benchmark's model, in a process of its own: three calls of the first tool on offer, then their sum.
// An input of `<n> <steps> <calls a step> <delay in ms>` changes that. It also swallows OTLP exports.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

interface Chat {
  messages: { role: string; content: string }[];
  tools: { function: { name: string } }[];
}

async function complete({ messages, tools }: Chat): Promise<object> {
  const input = messages.find(({ role }) => role === "user")?.content ?? "";
  const [n = 0, steps = 3, width = 1, delayMs = 0] = input.split(" ").map(Number);
  const results = messages
    .filter(({ role }) => role === "tool")
    .map(({ content }) => Number(JSON.parse(content).doubled));
  if (delayMs > 0) await delay(delayMs);
  const toolCalls = Array.from({ length: width }, (_, index) => ({
    id: `call_${results.length + index}`,
    type: "function",
    function: { name: tools[0]?.function.name, arguments: JSON.stringify({ n: n + results.length + index }) },
  }));
  const isDone = results.length >= steps * width;
  const message = isDone
    ? { content: String(results.reduce((sum, value) => sum + value, 0)) }
    : { content: null, tool_calls: toolCalls };
  return {
    model: "bench",
    choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason: isDone ? "stop" : "tool_calls" }],
    usage: { prompt_tokens: 100 + 40 * results.length, completion_tokens: 20 * width },
  };
}

createServer({ keepAliveTimeout: 120_000 }, async (request, response) => {
  const body = await text(request);
  if (request.url !== "/v1/chat/completions") return void response.end();
  response.setHeader("content-type", "application/json").end(JSON.stringify(await complete(JSON.parse(body) as Chat)));
}).listen({ port: Number(process.env.PORT), host: "127.0.0.1", backlog: 8192 }, () => console.log("Ready."));
