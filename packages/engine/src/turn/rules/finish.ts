import { compileCondition, SUCCESS_VARIABLES } from "@rienda/core/cel";
import { compileSchema } from "@rienda/core/json-schema";
import { type Answer, type Json, type JsonObject, messageOf } from "@rienda/protocol";
import type { OfferedTool, Situation } from "./situation.ts";
import { nestedAt } from "./wire-schema.ts";

export const FINISH = "finish";

/** A reply that was offered as the answer and is not one. */
export interface Miss {
  code: "invalid_output" | "success_not_met";
  problem: string;
}

function envelope(output: JsonObject): JsonObject {
  const lines = (description: string): JsonObject => ({
    type: "array",
    minItems: 1,
    items: { type: "string" },
    description,
  });
  return {
    type: "object",
    properties: {
      output,
      evidence: lines("What you observed that supports the output."),
      limitations: lines("What you did not or could not check."),
    },
    required: ["output", "evidence", "limitations"],
  };
}

export function finishTool(output: JsonObject): OfferedTool {
  return {
    name: FINISH,
    description: "Ends the task with its result. Call it on its own, once you have seen all the results that you need.",
    inputSchema: envelope(nestedAt("#/properties/output", output)),
  };
}

export function checkFinish(situation: Situation, args: JsonObject): Answer | Miss {
  const problem = compileSchema(envelope({}))(args);
  if (problem) return { code: "invalid_output", problem: `The arguments of ${FINISH} are wrong: ${problem}.` };
  const { output, evidence, limitations } = args as unknown as Answer;
  if ([evidence, limitations].some((lines) => lines.every((line) => line.trim() === ""))) {
    return { code: "invalid_output", problem: "Neither evidence nor limitations may be blank." };
  }
  return checkOutput(situation, output) ?? { output, evidence, limitations };
}

const conditions = new Map<string, ReturnType<typeof compileCondition>>();

/** Checks an output against the agent's schema, and against its `success` predicate over the real trace. */
export function checkOutput({ agent, transcript }: Situation, output: Json): Miss | undefined {
  const problem = agent.output && compileSchema(agent.output)(output);
  if (problem) return { code: "invalid_output", problem: `The output does not fit its schema: ${problem}.` };
  if (!agent.success) return undefined;

  const unmet = `The condition for success is not met by this output and the calls made: ${agent.success}`;
  try {
    const condition = conditions.get(agent.success) ?? compileCondition(agent.success, SUCCESS_VARIABLES);
    conditions.set(agent.success, condition);
    return condition({ output, trace: transcript.trace(), input: transcript.input })
      ? undefined
      : { code: "success_not_met", problem: unmet };
  } catch (error) {
    return { code: "success_not_met", problem: `${unmet} (${messageOf(error)})` };
  }
}
