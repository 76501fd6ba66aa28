import { join } from "node:path";
import {
  describeFinding,
  EFFECT_CLASSES,
  type Finding,
  isGlob,
  type Json,
  MAX_TIMER_MS,
  mapStrings,
  matchesGlob,
  POOL_NAME,
  RiendaError,
} from "@rienda/core";
import { durationSchema, modelNameSchema } from "@rienda/core/schemas";
import { z } from "zod";
import type { Environment } from "./environment.ts";
import { namesSchema } from "./fields.ts";
import { readTextFile } from "./text-file.ts";
import { type Parsed, parseYaml } from "./yaml-file.ts";

export const CONFIG_FILE = "rienda.yaml";
const DEFAULT_RETENTION_MS = 30 * 86_400_000;

/** What a tool's file declares and `rienda.yaml` may override. */
export const toolSettingsSchema = z
  .strictObject({
    effect: z.enum(EFFECT_CLASSES),
    env: namesSchema,
    timeout: durationSchema.pipe(z.number().max(MAX_TIMER_MS, "expected at most 24d")),
    pool: z.string().regex(POOL_NAME, "expected up to 64 letters, digits, - and _"),
    postprocess: z.boolean(),
  })
  .partial();

export type ToolSettings = z.output<typeof toolSettingsSchema>;

const perMillion = z.number().min(0);

const configSchema = z.strictObject({
  tools: z.preprocess((value) => value ?? {}, z.record(z.string(), toolSettingsSchema)).default({}),
  prices: z
    .record(
      modelNameSchema,
      z.strictObject({
        input: perMillion,
        output: perMillion,
        cacheRead: perMillion.optional(),
        cacheWrite: perMillion.optional(),
      }),
    )
    .default({}),
  retention: durationSchema.default(DEFAULT_RETENTION_MS),
});

export type Config = z.output<typeof configSchema>;

export function parseConfig(project: string, env: Environment): Parsed<Config> {
  const text = readTextFile(join(project, CONFIG_FILE)) ?? "";
  const missing = new Set<string>();
  const substitute = (value: string): string =>
    value.replace(/\$\{(\w+)\}/g, (placeholder, name: string) => {
      if (env[name] === undefined) missing.add(name);
      return env[name] ?? placeholder;
    });
  const parsed = parseYaml(
    { file: CONFIG_FILE, text, prepare: (data) => mapStrings(data as Json, substitute) },
    configSchema,
  );
  if (missing.size === 0) return parsed;
  const errors = [...missing].map((name) => ({
    file: CONFIG_FILE,
    line: text.split("\n").findIndex((line) => line.includes(`\${${name}}`)) + 1,
    message: `The variable ${name} is not set.`,
    remedy: "Set it in .env or in the environment.",
  }));
  return { errors };
}

export function invalidProject(errors: Finding[]): RiendaError {
  return new RiendaError(
    "invalid_project",
    errors.map(describeFinding).join("\n"),
    "Run `rienda check` after correcting it.",
  );
}

/** Throws if the file has mistakes: a service must not run on half of its settings. */
export function readConfig(project: string, env: Environment): Config {
  const parsed = parseConfig(project, env);
  if (parsed.errors) throw invalidProject(parsed.errors);
  return parsed.value;
}

/** Globs apply in the file's order, and the tool's own name applies last. */
export function overridesFor(config: Config, tool: string): ToolSettings {
  const matching = Object.entries(config.tools).filter(([pattern]) => matchesGlob(pattern, tool));
  matching.sort(([a], [b]) => Number(isGlob(b)) - Number(isGlob(a)));
  return Object.assign({}, ...matching.map(([, settings]) => settings));
}
