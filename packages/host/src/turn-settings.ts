import { MAX_REPLY_CALLS, MODEL_NAME_FORM, parseModelName } from "@rienda/protocol";
import { z } from "zod";
import { wholeNumber } from "./settings.ts";

/** For the orchestrator, and for `rienda eval`, which takes turns as it does. */
export const turnSettingsSchema = z.object({
  RIENDA_MODEL: z
    .string()
    .refine((name) => parseModelName(name) !== undefined, `is not a model name. ${MODEL_NAME_FORM.slice(0, -1)}`)
    .optional(),
  RIENDA_CONTEXT_WINDOW: wholeNumber(1024).optional(),
  RIENDA_MODEL_ATTEMPTS: wholeNumber(1, 100).default(6),
  RIENDA_MODEL_TIMEOUT_MS: wholeNumber(1).default(300_000),
  RIENDA_MAX_CALLS_PER_STEP: wholeNumber(1, MAX_REPLY_CALLS).default(128),
});
