import { basename, extname } from "node:path";
import type { JsonObject } from "@rienda/protocol/json";
import type { Description, Hook } from "../protocol.ts";
import { encode } from "./encode.ts";
import { BadTool } from "./load-failure.ts";
import { watchOwnCode } from "./own-code.ts";
import { importFromProject } from "./project-modules.ts";
import { type Parse, readSchema } from "./schema.ts";

type ToolFunction = (args: unknown, context: object) => unknown;

export interface LoadedTool {
  description: Description;
  parse?: Parse | undefined;
  parseOutput?: Parse | undefined;
  functions: { execute: ToolFunction } & Partial<Record<Hook, ToolFunction>>;
}

/** The offsets of January and July stand for the time zone, whose name is slow to look up. */
const RUNTIME = [process.version, ...[0, 6].map((month) => new Date(2025, month).getTimezoneOffset())].join(" ");
const HOOKS: Hook[] = ["key", "facts", "approval", "preview", "reconcile", "undo"];
const SETTINGS = [
  "effect",
  "env",
  "timeout",
  "callback",
  "pool",
  "postprocess",
  "driftingFacts",
  "trusted",
  "keyScope",
  "keyTtl",
  "concurrency",
  "memory",
];

export async function loadTool(path: string): Promise<LoadedTool> {
  const { hashOwnCode } = watchOwnCode(path);
  return readTool(path, (await importFromProject(path)).default, hashOwnCode);
}

/** For a process that goes on to other tools. */
export async function describeTool(path: string): Promise<Description> {
  using watch = watchOwnCode(path);
  return (await readTool(path, (await importFromProject(path)).default, watch.hashOwnCode)).description;
}

/** Checks and describes a file's default export. */
export async function readTool(path: string, exported: unknown, hashOwnCode: () => string): Promise<LoadedTool> {
  const tool = exported as Record<string, unknown> | undefined;
  if (typeof tool?.execute !== "function") {
    throw new BadTool(
      "The default export is not a tool with an execute function.",
      "Write `export default defineTool({ description, inputSchema, execute })`, or start a helper's name with _.",
    );
  }
  const input = await readSchema(tool.inputSchema, "input");
  if (!input)
    throw new BadTool("The tool has no inputSchema.", "Give it a Zod schema, a Standard Schema or a JSON Schema.");
  const output = await readSchema(tool.outputSchema, "output");

  const functions: LoadedTool["functions"] = { execute: tool.execute.bind(tool) as ToolFunction };
  for (const hook of HOOKS) {
    const given = hook === "approval" ? (tool.approval ?? tool.needsApproval) : tool[hook];
    if (typeof given === "function") functions[hook] = given.bind(tool) as ToolFunction;
    else if (hook === "approval" && given !== undefined) functions.approval = () => given;
    else if (given !== undefined) throw new BadTool(`${hook} is not a function.`, `Write ${hook}: (args, ctx) => ….`);
  }

  const opaque = {
    message: "The inputSchema cannot be turned into JSON Schema, so the model is not told its fields.",
    remedy: "Use Zod 4, or another library that implements Standard JSON Schema.",
  };
  const description: Description = {
    // A draft on trial is hidden, as `.<token>.<name>.ts`.
    name: basename(path, extname(path)).replace(/^\.\w+\./, ""),
    description: typeof tool.description === "string" ? tool.description : "",
    inputSchema: input.jsonSchema ?? { type: "object" },
    outputSchema: output?.jsonSchema ?? null,
    appliesSchemas: { input: input.parse !== undefined, output: output?.parse !== undefined },
    checksArgs: input.parse !== undefined,
    hooks: HOOKS.filter((hook) => functions[hook]),
    waivesApproval: (tool.approval ?? tool.needsApproval) === false,
    codeHash: hashOwnCode(),
    runtime: RUNTIME,
    settings: encode(Object.fromEntries(SETTINGS.map((name) => [name, tool[name]]))) as JsonObject,
    keys: Object.keys(tool),
    warnings: input.jsonSchema ? [] : [opaque],
  };
  return { description, parse: input.parse, parseOutput: output?.parse, functions };
}
