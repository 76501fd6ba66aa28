// An agent loop of your own, whose tools are the refund desk's, under its policy and in its ledger.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, isStepCount } from "ai";
import { createClient } from "rienda";

const provider = createOpenAICompatible({
  name: "local",
  baseURL: process.env.RIENDA_MODEL_BASE_URL ?? "http://127.0.0.1:8080/v1",
  apiKey: process.env.RIENDA_MODEL_API_KEY,
});

const { text, steps } = await generateText({
  model: provider(process.env.MODEL ?? "local"),
  tools: await createClient().tools.forAiSdk(),
  stopWhen: isStepCount(5),
  prompt: process.argv[2] ?? "What has ana@example.com bought?",
});

for (const { toolName, output } of steps.flatMap((step) => step.toolResults))
  console.log(`${toolName}: ${JSON.stringify(output)}`);
console.log(text);
