import type { LanguageModelV4FunctionTool } from "@ai-sdk/provider";
import type { Note, TaskState, Transcript, Turn } from "@rienda/core";
import type { Agent, JsonObject, Route, ToolListing } from "@rienda/protocol";
import type { Tariff } from "../../ports/model.ts";

/** All that the rules in this folder may look at. Like the core's, they do no I/O. */
export interface Situation {
  state: TaskState;
  turn: Turn;
  now: number;
  agent: Agent;
  transcript: Transcript;
  /** The earlier tasks of the task's thread, oldest first. */
  history: Transcript[];
  offer: Offer;
  /** The agent's model and then its fallbacks, and the one in use. */
  models: string[];
  model: string;
  tariff: Tariff;
  contextWindow: number;
  maxAttempts: number;
  maxCallsPerStep: number;
}

export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** The tools that an agent is offered. */
export interface Offer {
  tools: LanguageModelV4FunctionTool[];
  /** The project's tools, by the name that the model knows them by. */
  listings: ReadonlyMap<string, ToolListing>;
  builtIns: BuiltIn[];
  /** Tools that the agent names and no worker has published. */
  missing: string[];
  bytes: number;
}

export interface BuiltInCall {
  situation: Situation;
  toolCallId: string;
  args: JsonObject;
  /** The task's memory as the step began, newest first. Read only if the reply uses it. */
  notes: readonly Note[];
}

/** A tool that changes nothing outside Rienda, so it needs no worker and no verdict. */
export interface BuiltIn extends OfferedTool {
  enabledBy: keyof Pick<Agent, "plan" | "memory" | "askHuman" | "agents">;
  route(call: BuiltInCall): Route;
}
