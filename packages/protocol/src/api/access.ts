import { z } from "zod";
import { ROLES } from "../key.ts";
import { givenMetadata, jsonObject, labels, personSchema, strings, time } from "./common.ts";

// API keys, and who is asking.

export const keySchema = z
  .object({
    id: z.string(),
    name: z.string(),
    roles: z.array(z.enum(ROLES)),
    groups: strings,
    agents: strings.nullable(),
    tools: strings.nullable(),
    metadata: jsonObject.optional(),
    createdAt: time,
  })
  .meta({ id: "Key" });

export const callerSchema = keySchema.omit({ createdAt: true }).extend({
  authoring: z.boolean().describe("Whether this server lets administrators write tools and variables."),
  traceUrl: z.string().nullable().describe("Where a trace can be seen, with `{traceId}` in it."),
});

export const newKeySchema = z.strictObject({
  name: personSchema,
  roles: z.array(z.enum(ROLES)).min(1),
  groups: labels.default([]),
  agents: labels.nullish(),
  tools: labels.nullish(),
  metadata: givenMetadata.optional().describe("Set on every task that it submits, over the task's own."),
});

export type CallerView = z.output<typeof callerSchema>;
