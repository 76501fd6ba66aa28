import { compileSchema } from "@rienda/core/json-schema";
import {
  type ConfiguredFacts,
  doubtMinutes,
  lineAt,
  nearest,
  suggestion,
  type ToolOverrides,
  toolSettingsSchema,
  variablesRead,
} from "@rienda/project";
import {
  contractVersion,
  DEFAULT_POOL,
  DEFAULT_TIMEOUT_MS,
  digest,
  EFFECT_CLASSES,
  type Finding,
  isImported,
  JOBS_PER_TOOL,
  messageOf,
  type ToolListing,
} from "@rienda/protocol";
import { durationSchema } from "@rienda/protocol/schemas";
import { configuredKey, type KeyOf } from "./configured-key.ts";
import type { Description } from "./protocol.ts";
import type { Source } from "./source.ts";

export interface Listed {
  listing: ToolListing;
  keyTtlMs: number | null;
  /** From rienda.yaml. It replaces the tool's own `key`. */
  keyOf: KeyOf | undefined;
  /** A hash of the code and the expression that make its keys, if it has keys. */
  keyCode: string | undefined;
  /** From rienda.yaml. It replaces the tool's own `facts`. */
  facts: ConfiguredFacts | undefined;
  concurrency: number;
  memoryBytes: number;
  warnings: Finding[];
}

export const DEFAULT_MEMORY_BYTES = 1024 * 1024 * 1024;
const DEFAULT_CONCURRENCY = 64;

const settingsSchema = toolSettingsSchema.extend({
  keyTtl: durationSchema.optional(),
  callback: durationSchema.optional(),
});

/** Keys whose loss to a typo would quietly make a tool less safe. */
const GUARDED_KEYS = [
  ...Object.keys(settingsSchema.shape),
  "key",
  "facts",
  "approval",
  "needsApproval",
  "preview",
  "reconcile",
  "outputSchema",
];

type Locate = (key: string, message: string, remedy: string) => Finding;

function locator(source: Source, tool: string): Locate {
  return (key, message, remedy) => {
    if (isImported(source.kind))
      return { file: source.file, line: source.line, message: `${tool}: ${message}`, remedy };
    const written = source.kind === "python" && key === "inputSchema" ? "parameters" : key;
    const offset = source.text.search(new RegExp(`\\b${RegExp.escape(written)}\\b["']?\\s*[:(,=\\])]`));
    return { file: source.file, line: offset < 0 ? null : lineAt(source.text, offset), message, remedy };
  };
}

/** Checks what a runner said of a tool, and applies the overrides of rienda.yaml. */
export function listTool(
  source: Source,
  described: Description,
  overrides: ToolOverrides,
  isSet: (variable: string) => boolean,
): Listed | Finding {
  const { name, description, inputSchema, outputSchema } = described;
  const at = locator(source, name);
  const parsed = settingsSchema.safeParse(described.settings);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    const key = String(issue?.path[0]);
    const value = described.settings[key];
    const remedy =
      key === "effect"
        ? suggestion(String(value), EFFECT_CLASSES)
        : `${issue?.message.replace(/^(Invalid input: )?e/, "E")}.`;
    return at(key, `${key} cannot be ${JSON.stringify(value)}.`, remedy);
  }
  const error = faultInKeys(described, at) ?? faultInSchemas(described, at);
  if (error) return error;
  const forProcess = ({ sandbox, pool, env, memory }: ToolOverrides): string => digest({ sandbox, pool, env, memory });
  if (forProcess({ ...source.overrides, ...overrides }) !== forProcess(source.overrides)) {
    return at(
      name,
      `${source.kind === "mcp" ? "A server" : "An API"}'s tools share one process, so one of them cannot have its own sandbox, pool, env or memory.`,
      `Set it under ${source.kind}.${source.name}.`,
    );
  }

  const { keyTtl, callback, ...declared } = parsed.data;
  const settings = { ...declared, ...source.overrides, ...overrides };
  const { effect = "unknown", pool = DEFAULT_POOL, postprocess = true, timeout = DEFAULT_TIMEOUT_MS } = settings;
  const env = isImported(source.kind) ? source.defaultEnv : (settings.env ?? source.defaultEnv);
  const { concurrency = DEFAULT_CONCURRENCY } = settings;
  const contract = { name, description, inputSchema, outputSchema, effect };
  const isKeyed = effect !== "read" && (settings.key !== undefined || described.hooks.includes("key"));
  const listing: ToolListing = {
    ...contract,
    contract: contractVersion(contract),
    pool,
    env,
    missingEnv: env.filter((variable) => !isSet(variable)),
    postprocess,
    ...(concurrency > JOBS_PER_TOOL && { jobsAtOnce: concurrency }),
    driftingFacts: settings.driftingFacts ?? [],
    ...(settings.trusted && { trusted: settings.trusted }),
    ...(settings.keyScope && { keyScope: settings.keyScope }),
    ...(effect !== "read" && !isKeyed && { isKeyless: true as const }),
    codeHash: described.codeHash,
    ...(described.hooks.includes("undo") && { hasUndo: true as const }),
    ...(described.hooks.includes("preview") && { hasPreview: true as const }),
    ...(callback && { callbackMs: callback }),
    timeoutMs: timeout,
    file: source.file,
    kind: source.kind,
  };
  return {
    listing,
    keyTtlMs: keyTtl ?? null,
    keyOf: settings.key === undefined || effect === "read" ? undefined : configuredKey(settings.key),
    keyCode: isKeyed ? digest([described.codeHash, described.runtime ?? null, settings.key ?? null]) : undefined,
    // A glob that gives tools their facts may also match the read tool that it names.
    facts: effect === "read" && settings.facts?.tool === name ? undefined : settings.facts,
    concurrency,
    memoryBytes: settings.memory ?? DEFAULT_MEMORY_BYTES,
    warnings: warningsFor(source, described, listing, at, settings.key !== undefined),
  };
}

function faultInKeys({ keys }: Description, at: Locate): Finding | undefined {
  if (keys.includes("sandbox")) {
    return at(
      "sandbox",
      "A file cannot sandbox itself: it has run by the time that is read.",
      "Set it under `tools` in rienda.yaml.",
    );
  }
  for (const key of keys) {
    const meant = GUARDED_KEYS.includes(key) || key.length < 4 ? undefined : nearest(key, GUARDED_KEYS);
    if (meant && !keys.includes(meant) && meant[0] === key[0]?.toLowerCase())
      return at(key, `"${key}" is not a key of a tool.`, `Did you mean "${meant}"?`);
  }
  return undefined;
}

function faultInSchemas({ inputSchema, outputSchema, appliesSchemas }: Description, at: Locate): Finding | undefined {
  for (const [key, schema] of [
    ["inputSchema", !appliesSchemas.input && inputSchema],
    ["outputSchema", !appliesSchemas.output && outputSchema],
  ] as const) {
    try {
      if (schema) compileSchema(schema);
    } catch (error) {
      return at(
        key,
        `The ${key} is not valid JSON Schema: ${messageOf(error)}.`,
        "Correct the schema. Its types are string, number, integer, boolean, array, object and null.",
      );
    }
  }
  if (inputSchema.type === undefined || [inputSchema.type].flat().includes("object")) return undefined;
  return at(
    "inputSchema",
    "The inputSchema does not describe an object.",
    "Wrap the arguments in an object with named fields.",
  );
}

function warningsFor(
  source: Source,
  described: Description,
  listing: ToolListing,
  at: Locate,
  hasConfiguredKey: boolean,
): Finding[] {
  const undeclared = variablesRead({ file: source.file, source: source.text }).filter(
    (name) => !listing.env.includes(name),
  );
  const inMinutes = doubtMinutes("keyTtl", described.settings.keyTtl);
  return [
    ...(inMinutes ? [at("keyTtl", inMinutes.message, inMinutes.remedy)] : []),
    ...described.warnings.map(({ message, remedy }) => at("inputSchema", message, remedy)),
    ...(listing.description
      ? []
      : [at("execute", "The tool has no description.", "Say what it does: that is all the model knows of it.")]),
    ...(listing.effect === "read" && (hasConfiguredKey || described.hooks.includes("key"))
      ? [at("key", "A read takes no claim, so its key does nothing.", "Remove the key, or declare the real effect.")]
      : []),
    ...listing.missingEnv.map((name) =>
      at(name, `The variable ${name} is not set.`, `Run \`rienda env set ${name}\`.`),
    ),
    ...undeclared.map((name) =>
      at(name, `The tool reads ${name} without declaring it, so it will not get it.`, "Add it to the tool's `env`."),
    ),
  ];
}
