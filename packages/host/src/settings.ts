import type { Environment } from "@rienda/project";
import { MAX_TIMER_MS, RiendaError } from "@rienda/protocol";
import { LOG_LEVELS } from "@rienda/telemetry";
import { z } from "zod";

export function wholeNumber(min: number, max = MAX_TIMER_MS): z.ZodCoercedNumber {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.coerce.number(error).int(error).min(min, error).max(max, error);
}

export const portSchema = wholeNumber(0, 65_535);
export const switchSchema = z.stringbool("must be true or false");

/** Reads variables against a schema. An empty variable counts as unset, and no value is ever echoed. */
export function readSettings<Schema extends z.ZodType>(schema: Schema, env: Environment): z.output<Schema> {
  const result = schema.safeParse(Object.fromEntries(Object.entries(env).filter(([, value]) => value !== "")));
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join(".")} ${message}.`);
  throw new RiendaError(
    "invalid_settings",
    problems.join("\n"),
    "Set variables in the environment or in the project's .env.",
  );
}

const REDIS_URL_FORM = "must be set to a URL such as redis://:password@127.0.0.1:6379";

export const commonSettingsSchema = z.object({
  REDIS_URL: z.string(REDIS_URL_FORM),
  RIENDA_DATABASE_URL: z.string().optional(),
  RIENDA_ASSUME_DURABLE: switchSchema.default(false),
  /** Set by `rienda dev` when the store is one that it runs itself. */
  RIENDA_PRIVATE_STORE: switchSchema.default(false),
  HOST: z.string().default("127.0.0.1"),
  RIENDA_HEALTH_PORT: portSchema.optional(),
  RIENDA_LEASE_MS: wholeNumber(100).default(10_000),
  RIENDA_SHUTDOWN_MS: wholeNumber(0).default(30_000),
  RIENDA_CONCURRENCY: wholeNumber(1).optional(),
  RIENDA_LOG_LEVEL: z.enum(LOG_LEVELS, `must be one of ${LOG_LEVELS.join(", ")}`).default("info"),
  RIENDA_TRACE_CONTENT: switchSchema.default(false),
  RIENDA_TRACE_PROMPTS: switchSchema.default(false),
});

export type CommonSettings = z.output<typeof commonSettingsSchema>;

export const publicUrlSchema = z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).optional();

/** Where people and other services reach the API, with no slash at its end. */
export function publicUrlIn(env: Environment): string {
  const settings = readSettings(z.object({ PORT: portSchema.default(7420), RIENDA_PUBLIC_URL: publicUrlSchema }), env);
  return settings.RIENDA_PUBLIC_URL?.replace(/\/+$/, "") ?? `http://127.0.0.1:${settings.PORT}`;
}
