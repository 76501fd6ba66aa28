import type { CallContext, Prepared } from "@rienda/engine/ports";
import type { Json, JsonObject } from "@rienda/protocol/json";

// A worker and its runner exchange JSON lines on descriptor 3, so that a tool may print what it likes.
export const CHANNEL_FD = 3;
export const MAX_MESSAGE_LENGTH = 32 * 1024 * 1024;

export type Hook = "key" | "facts" | "approval" | "preview" | "reconcile" | "undo";

export interface Description {
  name: string;
  description: string;
  inputSchema: JsonObject;
  outputSchema: JsonObject | null;
  /** A schema that is code can be applied only by the runner. The worker applies the others. */
  appliesSchemas: { input: boolean; output: boolean };
  /** The runner has a check of its own on the arguments, such as a function's signature. */
  checksArgs: boolean;
  /** The version of Node or Python that runs the tool's own code, and its time zone. */
  runtime?: string;
  /** The parameters that a function's signature types as numbers, whatever the schema lets through. */
  numericParameters?: string[];
  /** The schema's defaults are applied by a server, out of the runner's sight. */
  hasRemoteDefaults?: boolean;
  hooks: Hook[];
  /** Its `approval` is the constant `false`, so it never asks for a person itself. */
  waivesApproval?: boolean;
  /** SHA-256 of the tool's file and the helpers that it imports, of what an MCP server says that it is, or of how an operation is sent. */
  codeHash: string;
  /** `effect`, `env`, `timeout` and the like, as written; the worker checks them. */
  settings: JsonObject;
  /** Every key of the tool, so that a mistyped one can be caught. */
  keys: string[];
  warnings: { message: string; remedy: string }[];
  /** Rienda cannot call it, so it is not listed. Its warnings say why. */
  isUnusable?: boolean;
  /** Why this one tool of its source did not load. Its name may then be a glob. */
  fault?: LoadFailure;
  /** What to show as its source, if it has no file of its own. */
  source?: string;
}

export interface LoadFailure {
  /** Within the project. By default it is the source's own file. */
  file?: string;
  line: number | null;
  message: string;
  remedy: string;
  /** Where the mistake is, if that is in a file which the tool imports. Its path is absolute. */
  helper?: { path: string; line: number | null };
}

/** The runner's first message. An MCP server's runner sends another whenever the server's tools have changed. */
export type Greeting = { loaded: Description[] } | { failed: LoadFailure };

export interface Values {
  /** The effective arguments alone. No hook runs. */
  parse: Json;
  /** The key alone. No other hook runs. */
  key: string | null;
  prepare: Prepared;
  preview: Json;
  execute: Json;
  undo: Json;
  reconcile: { outcome: "happened" | "did_not_happen" | "unknown"; result: Json };
}

export type Operation = keyof Values;

export interface Request {
  id: number;
  tool: string;
  operation: Operation;
  args: JsonObject;
  context: CallContext;
  /** By this machine's clock. The runner starts nothing after it. */
  deadline: number;
  /** The tool takes one call at a time. */
  isSerial?: boolean;
}

export type Instruction = Request | { abort: number };

export type Reply<Value = unknown> =
  /** `flaw` says how the value breaks the tool's outputSchema. `pictures` are the images in it, in base64. */
  | { kind: "returned"; value: Value; flaw?: string | undefined; pictures?: string[] | undefined }
  /** Whatever the runner passed the call on to has gone silent. */
  | { kind: "exited"; message: string }
  | { kind: "threw"; message: string; harmless: boolean; retryable: boolean; fromServer?: true }
  /** The arguments broke the schema, or are not the approved ones, and nothing of the tool ran. */
  | { kind: "invalid"; message: string }
  /** `isOutdated`: the tools that the runner described are no longer the ones that it would run. */
  | { kind: "not_started"; message: string; isOutdated?: boolean }
  /** It threw after being told to stop, which proves nothing about what it had done. */
  | { kind: "aborted" };

export const MCP_SERVER_VARIABLE = "RIENDA_MCP_SERVER";

export interface McpTarget {
  name: string;
  command: string | undefined;
  args: string[] | undefined;
  url: string | undefined;
  headers: Record<string, string> | undefined;
  trustHints: boolean | undefined;
  /** Its command or URL, without secrets. */
  address: string[];
}

export const OPENAPI_VARIABLE = "RIENDA_OPENAPI";

export interface OpenApiTarget {
  name: string;
  spec: string;
  baseUrl: string | undefined;
  operations: string[];
  headers: Record<string, string>;
  idempotencyHeader: string | undefined;
  /** Its `baseUrl`, without secrets. */
  address: string | undefined;
}
