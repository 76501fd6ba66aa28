import { type Agent, type Command, describeFinding, reportOf, TASK_STATUSES, Transcript } from "@rienda/core";
import { pageOf, reportSchema, resumptionSchema, submissionSchema, type TaskView, taskSchema } from "@rienda/core/api";
import { agentFileOf, suggestion } from "@rienda/project";
import type { Snapshot } from "@rienda/store";
import { z } from "zod";
import { admissionHeaders, admit, checkCostCap } from "../admission.ts";
import type { Api } from "../context.ts";
import { notFound, problem, refused } from "../http/problems.ts";
import { type Handling, pageQuery, type Route, route, waitQuery } from "../http/route.ts";
import { answerWithTask, findTask, viewOf } from "../task-views.ts";

function findAgent({ project }: Api, name: string): Agent {
  const found = project.agents.get(name);
  if (found) return found.agent;
  const errors = project.errors.filter(({ file }) => file === agentFileOf(name));
  if (errors.length > 0)
    throw problem("invalid_agent", `The agent ${name} cannot be loaded.`, errors.map(describeFinding).join(" "));
  throw problem(
    "unknown_agent",
    `There is no agent named ${JSON.stringify(name)}.`,
    suggestion(name, [...project.agents.keys()]),
  );
}

async function command(
  handling: Handling<{ wait: number }, unknown>,
  snapshot: Snapshot,
  toRun: Command,
): Promise<TaskView> {
  const executed = await handling.api.store.tasks.execute(handling.id, toRun, snapshot);
  if (!executed) throw notFound("task", handling.id);
  if (executed.refusal) throw refused(executed.refusal);
  return answerWithTask(handling, executed);
}

export const taskRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/v1/tasks",
      operationId: "submitTask",
      summary: "Submit a task",
      roles: ["submitter"],
      status: 202,
      headers: admissionHeaders,
      query: waitQuery,
      body: submissionSchema,
      response: taskSchema,
    },
    async (handling) => {
      const { api, body } = handling;
      const snapshot = await admit(handling, async () => {
        const agent = findAgent(api, body.agent);
        const budget = { ...agent.budget, ...body.budget };
        await Promise.all([checkCostCap(api, agent, budget), api.store.catalog.saveAgent(agent)]);
        return {
          agent: { name: agent.name, version: agent.version },
          input: body.input,
          metadata: body.metadata ?? {},
          seed: body.seed ?? null,
          threadId: body.threadId ?? null,
          memoryScope: body.memoryScope ?? null,
          budget,
          expectCalls: agent.expectCalls,
        };
      });
      return answerWithTask(handling, snapshot, body.input);
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/tasks",
      operationId: "listTasks",
      summary: "List tasks, newest first",
      roles: ["submitter", "caller"],
      query: pageQuery.extend({
        status: z.enum(TASK_STATUSES).optional(),
        agent: z.string().optional(),
        threadId: z.string().optional(),
      }),
      response: pageOf(taskSchema),
    },
    async ({ api, query: { status, agent, threadId, ...page } }) => {
      const { data, nextCursor } = await api.store.records.list("tasks", {
        ...page,
        where: { threadId, status, agent },
      });
      return { data: await Promise.all(data.map((state) => viewOf(api, state, Date.now()))), nextCursor };
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/tasks/{id}",
      operationId: "getTask",
      summary: "Read a task",
      roles: ["submitter", "caller", "approver", "delegate"],
      query: waitQuery,
      response: taskSchema,
    },
    async (handling) => answerWithTask(handling, await findTask(handling, handling.id)),
  ),

  route(
    {
      method: "get",
      path: "/v1/tasks/{id}/report",
      operationId: "getReport",
      summary: "Read a task's report",
      roles: ["submitter", "caller", "approver", "delegate"],
      response: reportSchema,
    },
    async (handling) => {
      const { state } = await findTask(handling, handling.id);
      const { events } = await handling.api.store.tasks.journal(state.id, 0, state.seq);
      return reportOf(new Transcript().extend(events), state);
    },
  ),

  route(
    {
      method: "post",
      path: "/v1/tasks/{id}/cancel",
      operationId: "cancelTask",
      summary: "Cancel a task",
      roles: ["submitter"],
      query: waitQuery,
      response: taskSchema,
    },
    async (handling) =>
      command(handling, await findTask(handling, handling.id), { type: "cancel", by: handling.caller.name }),
  ),

  route(
    {
      method: "post",
      path: "/v1/tasks/{id}/resume",
      operationId: "resumeTask",
      summary: "Continue a failed task",
      roles: ["submitter"],
      query: waitQuery,
      body: resumptionSchema,
      response: taskSchema,
    },
    async (handling) => {
      const { api, caller, body } = handling;
      const snapshot = await findTask(handling, handling.id);
      const { agent, budget } = snapshot.state;
      if (agent) await checkCostCap(api, await api.store.catalog.agent(agent.version), { ...budget, ...body.budget });
      return command(handling, snapshot, { type: "resume", by: caller.name, budget: body.budget ?? {} });
    },
  ),
];
