import { digest, type JsonObject } from "./json.ts";

export const EFFECT_CLASSES = ["read", "idempotent", "irreversible", "unknown"] as const;
export type EffectClass = (typeof EFFECT_CLASSES)[number];

/** The kinds of tool that come from an entry of rienda.yaml, many to an entry, and are named `<source>__<tool>`. */
const IMPORTED_KINDS = ["mcp", "openapi"] as const;
export type ImportedKind = (typeof IMPORTED_KINDS)[number];
export const TOOL_KINDS = ["typescript", "python", ...IMPORTED_KINDS] as const;
export type ToolKind = (typeof TOOL_KINDS)[number];

export const DEFAULT_POOL = "default";
/** Given to a worker in place of a pool's name. */
export const EVERY_POOL = "*";
export const DEFAULT_TIMEOUT_MS = 30_000;
/** How many calls of one tool a task has jobs for at a time, unless the tool can take more. */
export const JOBS_PER_TOOL = 128;
export const TOOL_NAME = /^[A-Za-z0-9_-]{1,64}$/;
export const POOL_NAME = /^[A-Za-z0-9_-]{1,64}$/;

/** What a tool says that it does. An approval holds only for the contract that it was given under. */
export interface ToolContract {
  name: string;
  description: string;
  inputSchema: JsonObject;
  outputSchema: JsonObject | null;
  effect: EffectClass;
}

/** The paths in a tool's result that no outsider can write, or `true` for all of it. */
export type Trusted = true | string[];

/** A tool as its worker publishes it. */
export interface ToolListing extends ToolContract {
  contract: string;
  pool: string;
  env: string[];
  /** Those of `env` that are not set where the tool runs. */
  missingEnv: string[];
  postprocess: boolean;
  /** Its `concurrency`, if that is above JOBS_PER_TOOL. */
  jobsAtOnce?: number;
  /** Paths or globs of the facts that may change under an approval. Listings stored in format 1 lack it. */
  driftingFacts: string[];
  trusted?: Trusted;
  /** SHA-256, in hex, of the code that its runner loaded. Listings stored in format 1 lack it. */
  codeHash: string;
  /** The name under which it shares its keys with other tools. The default is its own name. */
  keyScope?: string;
  /** Its effects have no `key`. Listings stored in formats 1 and 2 do not say. */
  isKeyless?: true;
  hasUndo?: true;
  hasPreview?: true;
  /** Its `execute` only starts the work, and its result comes by a callback within this time. */
  callbackMs?: number;
  timeoutMs: number;
  file: string;
  kind: ToolKind;
}

/** A listing with what operators have set for it. */
export type CatalogTool = ToolListing & { enabled: boolean };

/** Something wrong in a project's file. */
export interface Finding {
  file: string;
  line: number | null;
  message: string;
  remedy: string;
}

export function contractOf({ name, description, inputSchema, outputSchema, effect }: ToolContract): ToolContract {
  return { name, description, inputSchema, outputSchema, effect };
}

export function contractVersion(tool: ToolContract): string {
  return digest(contractOf(tool));
}

export function isImported(kind: ToolKind): kind is ImportedKind {
  return kind === "mcp" || kind === "openapi";
}

export function isReservedToolName(name: string): boolean {
  return name === "finish" || name.startsWith("rienda_");
}

export function describeFinding({ file, line, message, remedy }: Finding): string {
  return `${file}${line === null ? "" : `:${line}`}: ${message} ${remedy}`;
}

/** Marks an argument, in a tool's schema, whose wording does not change what a call does. A recorded eval ignores it. */
export const FREE_TEXT = "x-free-text";
