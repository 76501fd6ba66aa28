import { once } from "node:events";
import type { EventView } from "@rienda/core";
import type { TaskView } from "@rienda/core/api";
import { ignoreDeleted, type Page, path } from "../client.ts";
import { connect } from "../connection.ts";
import { accountOf } from "../follow.ts";
import { readDuration } from "../input.ts";
import { closingReport } from "../terminal/closing-report.ts";
import { type JsonOption, type ListOptions, shortTime, showPage, show as showValue } from "../terminal/listing.ts";
import { inline, jsonLine, print, printJson, widthOf } from "../terminal/text.ts";
import { followToEnd } from "./run.ts";

export async function list(options: ListOptions & { agent?: string }): Promise<void> {
  const { status, agent, limit, cursor } = options;
  showPage(await connect().get<Page<TaskView>>("/v1/tasks", { status, agent, limit, cursor }), options, "No tasks.", {
    ID: (task) => task.id,
    AGENT: (task) => task.agent?.name ?? "-",
    STATUS: (task) => task.error?.code ?? task.status,
    STEPS: (task) => task.usage.steps,
    CREATED: (task) => shortTime(task.createdAt),
    INPUT: (task) => inline(task.input, 40),
  });
}

export async function show(id: string, { json }: JsonOption): Promise<void> {
  if (json) printJson(await connect().get(path`/v1/tasks/${id}`));
  else print(closingReport(await accountOf(connect(), id), widthOf(process.stdout)).slice(1));
}

export function follow(id: string, options: JsonOption): Promise<void> {
  return followToEnd(connect(), id, options);
}

export async function events(id: string, options: JsonOption): Promise<void> {
  const data = await connect().all<EventView>(path`/v1/tasks/${id}/events`);
  showValue({ data, nextCursor: null }, options, () =>
    data.map((event) =>
      inline(`${event.seq} ${event.at} ${event.type} ${JSON.stringify(event.data)}`, process.stdout.columns),
    ),
  );
}

export async function report(id: string): Promise<void> {
  printJson(await connect().get(path`/v1/tasks/${id}/report`));
}

function standing({ id, status }: TaskView): string {
  return inline(`${id} is ${status}.`);
}

export async function cancel(id: string, options: JsonOption): Promise<void> {
  showValue(await connect().post<TaskView>(path`/v1/tasks/${id}/cancel`), options, standing);
}

export async function resume(id: string, options: JsonOption & { budget?: Record<string, number> }): Promise<void> {
  showValue(
    await connect().post<TaskView>(path`/v1/tasks/${id}/resume`, { budget: options.budget }),
    options,
    standing,
  );
}

export async function exportTasks({
  status,
  agent,
  olderThan,
}: {
  status?: string;
  agent?: string;
  olderThan?: string;
}): Promise<void> {
  const ageMs = olderThan === undefined ? undefined : readDuration(olderThan);
  const client = connect();
  for await (const task of client.each<TaskView>("/v1/tasks", { status, agent })) {
    if (ageMs !== undefined && !(task.finishedAt && Date.parse(task.finishedAt) <= Date.now() - ageMs)) continue;
    const taskId = task.id;
    try {
      const [approvals, effects] = await Promise.all([
        client.all("/v1/approvals", { taskId }),
        client.all("/v1/effects", { taskId }),
      ]);
      // The events are read last: if the task is still there then, the lists above were whole.
      const events = await client.all(path`/v1/tasks/${taskId}/events`);
      if (!process.stdout.write(`${jsonLine({ ...task, events, approvals, effects })}\n`))
        await once(process.stdout, "drain");
    } catch (error) {
      ignoreDeleted(error);
      print(`${inline(taskId)} was deleted by retention before it could be exported.`, process.stderr);
    }
  }
}
