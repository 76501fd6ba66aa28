import { type ModelPort, type ModelReply, type ModelRequest, type PricePort, sleep } from "@rienda/engine/ports";
import type { TurnSettings } from "@rienda/engine/turn";
import { message, viaApi } from "./people.ts";
import type { Process } from "./process.ts";
import type { Scenario, Script } from "./scenario.ts";
import type { System } from "./system.ts";

export const TURN_SETTINGS: TurnSettings = { RIENDA_MODEL_ATTEMPTS: 3, RIENDA_MAX_CALLS_PER_STEP: 8 };

export const PRICES: PricePort = {
  tariff: async () => ({ isKnown: true, contextWindow: undefined, cost: () => 0.01 }),
  objectionToCap: async () => undefined,
};

/** The model of one turn. It plays the task's script, and knows how far that has got only from the prompt. */
export function scriptedModel(system: System, process: Process, taskId: string, takenAt: number): ModelPort {
  return {
    async call(_name, { prompt, abortSignal }) {
      const reply = system.mint("reply");
      system.tell((oracle) => oracle.onPrompt?.({ taskId, prompt, takenAt, reply }));
      // A message is most dangerous while the model writes its answer.
      if (system.scenario.hasMessages && system.mishap(6))
        viaApi(system, ({ tasks }) => tasks.execute(taskId, message(system)), system.dice.below(200));
      await sleep(process, system.dice.below(200));
      if (abortSignal?.aborted) return { failure: { kind: "passing", message: "The call was stopped." } };
      if (system.mishap(15))
        return { failure: { kind: system.dice.oneIn(4) ? "lasting" : "passing", message: "No reply." } };
      return { reply: replyOf(reply, nextCalls(system.scenario, prompt)) };
    },
  };
}

function nextCalls({ tasks, errands }: Scenario, prompt: ModelRequest["prompt"]): Script["steps"][number] {
  const scriptIds = prompt.map(
    ({ role, content }) => role === "user" && /Please do (\w+)/.exec(JSON.stringify(content))?.[1],
  );
  const start = scriptIds.findLastIndex(Boolean);
  const { steps = [] } = [...tasks, ...errands].find(({ taskId }) => taskId === scriptIds[start]) ?? {};
  return steps[prompt.slice(start).filter(({ role }) => role === "tool").length] ?? [];
}

function replyOf(text: string, calls: Script["steps"][number]): ModelReply {
  return {
    content: [
      { type: "text", text },
      ...calls.map(({ tool, args }, position) => ({
        type: "tool-call" as const,
        ...{ toolCallId: `${position}`, toolName: tool, input: JSON.stringify(args) },
      })),
    ],
    finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop", raw: undefined },
    usage: {
      inputTokens: { total: 90, noCache: 90, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 10, text: 10, reasoning: 0 },
    },
    warnings: [],
  };
}
