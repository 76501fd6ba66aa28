import { type Agent, type Command, describeFinding, reportOf, TASK_STATUSES, Transcript } from "@rienda/core";
import { pageOf, reportSchema, resumptionSchema, submissionSchema, type TaskView, taskSchema } from "@rienda/core/api";
import { agentFileOf, suggestion } from "@rienda/project";
import type { Snapshot } from "@rienda/store";
import { z } from "zod";
import type { Caller } from "../access/authentication.ts";
import { checkBudgetRaise, confinedTo, owns, reachesAgent } from "../access/reach.ts";
import { admissionHeaders, admit, checkCostCap } from "../admission.ts";
import type { Api } from "../context.ts";
import { notFound, problem, refused } from "../http/problems.ts";
import { type Handling, pageQuery, type Route, route, waitQuery } from "../http/route.ts";
import { answerWithTask, findTask, viewOf } from "../task-views.ts";

function findAgent({ project }: Api, caller: Caller, name: string): Agent {
  if (!reachesAgent(caller, name))
    throw problem(
      "forbidden",
      `The key ${caller.name} is not for the agent ${name}.`,
      `It is for: ${caller.agents?.join(", ")}.`,
    );
  const found = project.agents.get(name);
  if (found) return found.agent;
  const errors = project.errors.filter(({ file }) => file === agentFileOf(name));
  if (errors.length > 0)
    throw problem("invalid_agent", `The agent ${name} cannot be loaded.`, errors.map(describeFinding).join(" "));
  throw problem(
    "unknown_agent",
    `There is no agent named ${JSON.stringify(name)}.`,
    suggestion(
      name,
      [...project.agents.keys()].filter((other) => reachesAgent(caller, other)),
    ),
  );
}

async function command(
  handling: Handling<{ wait: number }, unknown>,
  snapshot: Snapshot,
  toRun: Command,
): Promise<TaskView> {
  if (!owns(handling.caller, snapshot.state))
    throw problem("forbidden", `Task ${handling.id} is ${snapshot.state.owner}'s.`, "Ask them, or an administrator.");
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
      const { api, caller, body } = handling;
      const snapshot = await admit(handling, async () => {
        const agent = findAgent(api, caller, body.agent);
        checkBudgetRaise(caller, agent.budget, body.budget);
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
    async ({ api, caller, query: { status, agent, threadId, ...page } }) => {
      const { data, nextCursor } = await api.store.records.list("tasks", {
        ...page,
        where: { threadId, owner: confinedTo(caller), status, agent },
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
      const pinned = agent && (await api.store.catalog.agent(agent.version));
      checkBudgetRaise(caller, pinned?.budget ?? budget, body.budget);
      if (pinned) await checkCostCap(api, pinned, { ...budget, ...body.budget });
      return command(handling, snapshot, { type: "resume", by: caller.name, budget: body.budget ?? {} });
    },
  ),
];
