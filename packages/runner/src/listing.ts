import {
  contractVersion,
  DEFAULT_POOL,
  DEFAULT_TIMEOUT_MS,
  EFFECT_CLASSES,
  type Finding,
  messageOf,
  type ToolListing,
} from "@rienda/core";
import { compileSchema } from "@rienda/core/json-schema";
import { durationSchema } from "@rienda/core/schemas";
import { lineAt, nearest, suggestion, type ToolFile, type ToolSettings, toolSettingsSchema } from "@rienda/project";
import type { Description } from "./protocol.ts";

export interface Listed {
  listing: ToolListing;
  keyTtlMs: number | null;
  warnings: Finding[];
}

const settingsSchema = toolSettingsSchema.extend({ keyTtl: durationSchema.optional() });

/** Keys whose loss to a typo would quietly make a tool less safe. */
const GUARDED_KEYS = [
  ...Object.keys(settingsSchema.shape),
  "key",
  "facts",
  "approval",
  "needsApproval",
  "reconcile",
  "outputSchema",
];

/** Checks what a runner said of its tool, and applies the overrides of rienda.yaml. */
export function listTool(tool: ToolFile, described: Description, overrides: ToolSettings): Listed | Finding {
  const finding = (key: string, message: string, remedy: string): Finding => {
    const offset = tool.source.search(new RegExp(`\\b${RegExp.escape(key)}\\b["']?\\s*[:(,=]`));
    return { file: tool.file, line: offset < 0 ? null : lineAt(tool.source, offset), message, remedy };
  };
  const warnings: Finding[] = described.warnings.map(({ message, remedy }) => finding("inputSchema", message, remedy));

  for (const key of described.keys) {
    const meant = GUARDED_KEYS.includes(key) || key.length < 4 ? undefined : nearest(key, GUARDED_KEYS);
    if (meant && !described.keys.includes(meant) && meant[0] === key[0]?.toLowerCase()) {
      return finding(key, `"${key}" is not a key of a tool.`, `Did you mean "${meant}"?`);
    }
  }
  const parsed = settingsSchema.safeParse(described.settings);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    const key = String(issue?.path[0]);
    const value = described.settings[key];
    const remedy =
      key === "effect"
        ? suggestion(String(value), EFFECT_CLASSES)
        : `${issue?.message.replace(/^(Invalid input: )?e/, "E")}.`;
    return finding(key, `${key} cannot be ${JSON.stringify(value)}.`, remedy);
  }

  const { inputSchema, outputSchema, description, validatesInput, hooks } = described;
  if (inputSchema.type !== undefined && ![inputSchema.type].flat().includes("object")) {
    return finding(
      "inputSchema",
      "The inputSchema does not describe an object.",
      "Wrap the arguments in an object with named fields.",
    );
  }
  try {
    if (!validatesInput) compileSchema(inputSchema);
  } catch (error) {
    return finding(
      "inputSchema",
      `The inputSchema is not valid JSON Schema: ${messageOf(error)}.`,
      "Correct the schema.",
    );
  }

  const { keyTtl, ...declared } = parsed.data;
  const {
    effect = "unknown",
    env = [],
    pool = DEFAULT_POOL,
    postprocess = true,
    timeout = DEFAULT_TIMEOUT_MS,
  } = { ...declared, ...overrides };
  if (!description)
    warnings.push(
      finding("execute", "The tool has no description.", "Say what it does: that is all the model knows of it."),
    );
  if (effect === "read" && hooks.includes("key")) {
    warnings.push(
      finding("key", "A read takes no claim, so its key does nothing.", "Remove the key, or declare the real effect."),
    );
  }
  const contract = { name: tool.name, description, inputSchema, outputSchema, effect };
  const listing = {
    ...contract,
    contract: contractVersion(contract),
    pool,
    env,
    postprocess,
    timeoutMs: timeout,
    file: tool.file,
  };
  return { listing, keyTtlMs: keyTtl ?? null, warnings };
}
