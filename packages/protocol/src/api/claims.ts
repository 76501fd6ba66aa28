import { z } from "zod";
import { MAX_FACTS_BYTES } from "../limits.ts";
import { withinLimits } from "../schemas.ts";
import { MAX_TIMER_MS, parseDuration } from "../time.ts";
import { EFFECT_CLASSES, isReservedToolName, TOOL_NAME } from "../tool.ts";
import {
  beyondSchema,
  givenArgs,
  givenDuration,
  givenMetadata,
  json,
  jsonObject,
  labels,
  notice,
  waitingOn,
} from "./common.ts";

// Guarded calls: functions that run in the caller's own process, under a claim from Rienda.

const token = z.string().min(1).max(200).describe("A random text, new for each attempt to run the function.");
const why = z.string().regex(/\S/, "expected a text that says why");
const NULL = { type: "null" } as const;

export const claimRequestSchema = z.strictObject({
  tool: z
    .string()
    .regex(TOOL_NAME, "expected up to 64 letters, digits, - and _")
    .refine((name) => !isReservedToolName(name), "finish and names that start with rienda_ are reserved"),
  args: givenArgs,
  token,
  effect: z.enum(EFFECT_CLASSES).default("irreversible"),
  key: z
    .union([z.string().min(1).max(1000), z.number()], "expected a text of 1 to 1,000 characters, or a number")
    .nullish()
    .describe("What makes two calls the same effect, for these `args`."),
  facts: json.superRefine(withinLimits(MAX_FACTS_BYTES)).optional().describe("Looked up just now, for these `args`."),
  driftingFacts: labels.default([]).describe("Paths or globs of the facts that may change under an approval."),
  timeout: givenDuration
    .transform((text) => parseDuration(text) ?? 0)
    .refine((ms) => ms <= MAX_TIMER_MS, beyondSchema("expected at most 24d"))
    .prefault("30s")
    .describe("With no report by then, the effect is in doubt."),
  metadata: givenMetadata.optional(),
  runId: z
    .string()
    .min(1)
    .optional()
    .describe("With no `key`: a call asks if this run has already had an identical effect."),
});

export const claimReportSchema = z
  .strictObject({
    token,
    result: json.optional().describe("What the function returned."),
    error: why.nullish().describe("It failed, and nothing happened."),
    unknown: z
      .union([why, z.literal(true)])
      .nullish()
      .describe("It failed, and something may have happened."),
  })
  .refine(({ result, error, unknown }) => {
    const failures = [error, unknown].filter(Boolean).length;
    return failures === 0 ? result !== undefined : failures === 1 && (result ?? null) === null;
  }, "It needs exactly one of result, error and unknown.")
  .meta({
    oneOf: [
      { required: ["result"], properties: { error: NULL, unknown: NULL } },
      { required: ["error"], properties: { error: { type: "string" }, result: NULL, unknown: NULL } },
      { required: ["unknown"], properties: { unknown: { not: NULL }, result: NULL, error: NULL } },
    ],
  });

export const claimSchema = z
  .object({
    taskId: z.string(),
    status: z.enum(["waiting", "run", "done", "refused"]),
    args: jsonObject.describe("The call's arguments, after any edit by a reviewer."),
    waitingOn: waitingOn.describe("With `waiting`. The type `caller` means: ask again now."),
    idempotencyKey: z.string().optional().describe("With `run`: for the outside service."),
    facts: json.optional().describe("With `run`: the facts that the call was judged on."),
    result: json.optional().describe("With `done`."),
    duplicate: z.boolean().optional().describe("With `done`: the result is that of another call with the same key."),
    message: z.string().optional().describe("With a duplicate whose result no longer stands, or is not shown: why."),
    error: notice.optional().describe("With `refused`."),
  })
  .meta({ id: "Claim" });

export type ClaimRequest = z.output<typeof claimRequestSchema>;
export type ClaimReport = z.output<typeof claimReportSchema>;
export type ClaimView = z.output<typeof claimSchema>;
