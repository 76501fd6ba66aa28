import { z } from "zod";
import { MAX_ATTACHMENTS } from "../attachment.ts";
import { budgetSchema } from "../schemas.ts";
import { TASK_STATUSES } from "../task.ts";
import {
  fileSchema,
  fullBudget,
  givenArgs,
  givenMetadata,
  json,
  jsonObject,
  label,
  namedEffects,
  notice,
  steeredBy,
  strings,
  time,
  unreadMessages,
  waitingOn,
} from "./common.ts";

// Tasks, and all that starts or reaches one.

const attachmentIds = z.array(label).max(MAX_ATTACHMENTS).optional().describe("Ids from POST /v1/files.");

export const taskSchema = z
  .object({
    id: z.string(),
    agent: z.object({ name: z.string(), version: z.string() }).nullable(),
    owner: z.string(),
    guarded: z.literal(true).optional().describe("Its one call runs in its owner's own process."),
    status: z.enum(TASK_STATUSES),
    waitingOn,
    input: json,
    metadata: jsonObject,
    seed: z.int().nullable(),
    threadId: z.string().nullable(),
    parentId: z.string().nullable().describe("The task that started it as a sub-agent."),
    attachments: z.array(fileSchema).describe("From its submission, its messages and its tools."),
    unreadMessages,
    steeredBy,
    undoes: z
      .object({ effectId: z.string(), note: z.string().nullable(), releaseKey: z.boolean() })
      .optional()
      .describe("The effect that it takes back."),
    undoesTask: z
      .object({ taskId: z.string(), note: z.string().nullable(), effects: namedEffects, undone: strings })
      .optional()
      .describe(
        "The task that it takes back: its `effects` in the order of their undos, and the ids of those `undone`.",
      ),
    notUndoable: namedEffects.optional().describe("With `undoesTask`: the done effects whose tool has no undo."),
    lateCallbackOf: z
      .string()
      .optional()
      .describe(
        "An effect whose own task was deleted. Rienda made this task to record a callback that contradicts it.",
      ),
    undoTaskId: z.string().optional().describe("The task that its agent's `onFailedEffect` started."),
    plan: z.array(z.object({ title: z.string(), status: z.enum(["pending", "in_progress", "done"]) })).nullable(),
    output: json,
    evidence: strings,
    limitations: strings,
    warnings: z.array(notice),
    error: notice.nullable(),
    budget: fullBudget,
    usage: fullBudget.extend({
      costUsd: z.number(),
      inputTokens: z.int(),
      outputTokens: z.int(),
      estimated: z.boolean(),
    }),
    traceId: z.string(),
    createdAt: time,
    finishedAt: time.nullable(),
  })
  .meta({ id: "Task" });

export const eventSchema = z
  .object({ seq: z.int(), type: z.string(), at: time, data: z.looseObject({}) })
  .meta({ id: "Event" });

export const reportSchema = z
  .object({
    kind: z.literal("agent"),
    seed: z.int().nullable(),
    result: z.object({
      objective: json,
      trace: z.array(z.object({ action: z.object({ tool: z.string(), args: jsonObject }), observation: json })),
      final: json,
    }),
    evidence: strings,
    limitations: strings,
  })
  .meta({ id: "Report" });

export const noteSchema = z
  .object({
    id: z.string(),
    text: z.string(),
    owner: z.string(),
    agent: z.string(),
    memoryScope: z.string().nullable(),
    taskId: z.string(),
    toolCallId: z.string(),
    createdAt: time,
  })
  .meta({ id: "Note" });

export const submissionSchema = z
  .strictObject({
    agent: label,
    input: json
      .refine(
        (input) => input !== undefined && input !== null && (typeof input !== "string" || input.trim() !== ""),
        "expected text or JSON for the agent to work on",
      )
      .meta({ description: "Text or JSON.", type: ["string", "object", "array", "number", "boolean"], pattern: "\\S" }),
    metadata: givenMetadata.optional().describe("For tools and policy. The model never sees it."),
    budget: budgetSchema.optional(),
    seed: z.int().nullish(),
    threadId: label.nullish().describe("Tasks with one owner and threadId run in order, and see the earlier ones."),
    stream: z.boolean().optional().describe("Streams the model's text from the first reply, before anyone follows."),
    memoryScope: label.nullish(),
    attachments: attachmentIds,
  })
  .meta({ example: { agent: "assistant", input: "Buy milk" } });

export const messageSchema = z.strictObject({
  text: z.string().max(20_000).regex(/\S/, "expected some text"),
  interrupt: z.boolean().optional().describe("Also cancels every call that is not claimed yet, a parked one too."),
  attachments: attachmentIds,
});

export const callbackSchema = z
  .strictObject({
    result: json.optional().describe("What the call observes."),
    error: z.string().regex(/\S/, "expected a text that says why").nullish().describe("Says that nothing happened."),
  })
  .refine(
    ({ result, error }) => (error ? (result ?? null) === null : result !== undefined),
    "It needs exactly one of result and error.",
  )
  .meta({
    oneOf: [
      { required: ["result"], properties: { error: { type: "null" } } },
      { required: ["error"], properties: { error: { type: "string" }, result: { type: "null" } } },
    ],
  });

export const triggerSchema = z
  .object({
    name: z.string(),
    agent: z.string(),
    cron: z.string().nullable(),
    timeZone: z.string().nullable(),
    overlap: z.enum(["skip", "allow"]).nullable(),
    signature: z.string().nullable().describe("How a webhook's events are signed."),
    when: z.string().nullable(),
    nextAt: time.nullable(),
    lastTask: z.object({ id: z.string(), status: z.enum(TASK_STATUSES), createdAt: time }).nullable(),
  })
  .meta({ id: "Trigger" });

export const resumptionSchema = z.strictObject({
  budget: budgetSchema
    .extend({ costUsd: budgetSchema.shape.costUsd.nullable() })
    .optional()
    .describe("The new totals. A `costUsd` of null lifts that cap."),
});

export const directCallSchema = z.strictObject({ args: givenArgs.default({}), metadata: givenMetadata.optional() });

export type TaskView = z.output<typeof taskSchema>;
export type Submission = z.output<typeof submissionSchema>;
export type NoteView = z.output<typeof noteSchema>;
export type TriggerView = z.output<typeof triggerSchema>;
