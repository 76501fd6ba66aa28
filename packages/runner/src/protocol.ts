import type { Json, JsonObject } from "@rienda/core/json";
import type { ToolOpinion } from "@rienda/core/verdict";

// A worker and its runner exchange JSON lines on descriptor 3, so that a tool may print what it likes.
export const CHANNEL_FD = 3;
export const MAX_MESSAGE_LENGTH = 32 * 1024 * 1024;

export type Hook = "key" | "facts" | "approval" | "reconcile";

export interface Description {
  description: string;
  inputSchema: JsonObject;
  outputSchema: JsonObject | null;
  /** The schema is code, so only the runner can apply it. Otherwise the worker applies `inputSchema`. */
  validatesInput: boolean;
  hooks: Hook[];
  /** `effect`, `env`, `timeout`, `pool`, `postprocess` and `keyTtl` as written; the worker checks them. */
  settings: JsonObject;
  /** Every key of the tool, so that a mistyped one can be caught. */
  keys: string[];
  warnings: { message: string; remedy: string }[];
}

export interface LoadFailure {
  line: number | null;
  message: string;
  remedy: string;
}

/** The runner's first message. */
export type Greeting = { loaded: Description } | { failed: LoadFailure };

export interface CallContext {
  taskId: string;
  toolCallId: string;
  idempotencyKey: string;
  metadata: JsonObject;
  facts?: Json;
  approvedBy?: string;
}

export interface Prepared {
  /** The arguments as the schema reads them, defaults included. */
  args: Json;
  key: string | null;
  facts: Json;
  opinion: ToolOpinion | null;
}

export interface Values {
  prepare: Prepared;
  execute: Json;
  reconcile: { outcome: "happened" | "did_not_happen" | "unknown"; result: Json };
}

export type Operation = keyof Values;

export interface Request {
  id: number;
  operation: Operation;
  args: JsonObject;
  context: CallContext;
  /** By this machine's clock. The runner starts nothing after it. */
  deadline: number;
}

export type Instruction = Request | { abort: number };

export type Reply<Value = unknown> =
  | { kind: "returned"; value: Value }
  | { kind: "threw"; message: string; harmless: boolean; retryable: boolean }
  /** The arguments broke the schema, and nothing of the tool ran. */
  | { kind: "invalid"; message: string }
  | { kind: "not_started"; message: string }
  /** It threw after being told to stop, which proves nothing about what it had done. */
  | { kind: "aborted" };
