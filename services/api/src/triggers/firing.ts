import type { TaskState } from "@rienda/core";
import { contentOf } from "@rienda/engine";
import type { Trigger } from "@rienda/project";
import type { Json } from "@rienda/protocol";
import { digest, iso } from "@rienda/protocol";
import { FIRST_ADMIN } from "../access/caller.ts";
import type { Api } from "../context.ts";
import { storeFile } from "../files/upload.ts";
import type { Accepted, Applicant } from "../intake.ts";
import { acceptTask } from "../intake.ts";
import type { EventFile } from "./event-content.ts";

export function ownerOf({ name }: Trigger): string {
  return `trigger:${name}`;
}

export function lastTaskOf(api: Api, trigger: Trigger): Promise<TaskState | undefined> {
  return newestTask(api, { owner: ownerOf(trigger) });
}

export function unfinishedTaskOf(api: Api, trigger: Trigger): Promise<TaskState | undefined> {
  return newestTask(api, { unfinishedOfTrigger: ownerOf(trigger) });
}

/** Sub-agents have the same owner as the trigger's own tasks, and are left out. */
async function newestTask({ store }: Api, where: Record<string, string>): Promise<TaskState | undefined> {
  for await (const [task] of store.records.pages("tasks", { where, visible: ({ parentId }) => !parentId, limit: 1 }))
    return task;
  return undefined;
}

export interface Firing
  extends Partial<Pick<Applicant, "traceparent" | "runBy" | "dueAt" | "eventType" | "mayReplay">> {
  memoryScope?: string | null;
  files?: EventFile[];
}

/** A submission like any other. There is one task for each `occasion`, however often and by whichever replica it is fired. */
export function fire(
  api: Api,
  trigger: Trigger,
  occasion: Json,
  input: Json,
  { traceparent, memoryScope, files = [], ...how }: Firing = {},
): Promise<Accepted> {
  const { name, agent, metadata, budget } = trigger;
  // Whoever writes rienda.yaml also writes the agent, and so may raise its budget.
  const caller = { ...FIRST_ADMIN, name: ownerOf(trigger) };
  const idempotency = { key: digest(["trigger", name, occasion]), request: "" };
  const isSchedule = trigger.schedule !== undefined;
  const applicant = { api, caller, idempotency, traceparent, ...how, isSchedule, fromWebhook: !isSchedule };
  // A sender cannot make its event smaller, so only the limit on the whole event applies to its files.
  const store = ({ name, bytes, charset }: EventFile) =>
    storeFile(api, caller.name, name, contentOf(bytes, charset), Number.POSITIVE_INFINITY);
  return acceptTask(applicant, { agent, input, metadata, budget, memoryScope }, () => Promise.all(files.map(store)));
}

export function scheduledInput({ name, input }: Trigger, time: number): Json {
  return input || `The schedule ${name} is due, at ${iso(time)}.`;
}
