import { mintToken, reachesAgent } from "@rienda/core";
import { storeTime } from "@rienda/engine";
import type { Trigger } from "@rienda/project";
import { iso, isoOrNull } from "@rienda/protocol";
import type { TriggerView } from "@rienda/protocol/api";
import { pageOf, taskSchema, triggerSchema } from "@rienda/protocol/api";
import type { Api } from "../context.ts";
import { problem } from "../http/problems.ts";
import type { Route } from "../http/route.ts";
import { route, waitQuery } from "../http/route.ts";
import { applicantOf, intakeHeaders } from "../intake.ts";
import { answerWithTask } from "../task-views.ts";
import { fire, lastTaskOf, scheduledInput } from "../triggers/firing.ts";

async function triggerView(api: Api, trigger: Trigger): Promise<TriggerView> {
  const { name, agent, cron = null, schedule, webhook, when = null } = trigger;
  const last = await lastTaskOf(api, trigger);
  return {
    ...{ name, agent, cron, when, signature: webhook?.signature ?? null },
    timeZone: schedule ? (trigger.timeZone ?? "UTC") : null,
    overlap: schedule ? (trigger.overlap ?? "skip") : null,
    nextAt: isoOrNull(schedule?.after(await storeTime(api.store.adapter)) ?? null),
    lastTask: last ? { id: last.id, status: last.status, createdAt: iso(last.createdAt) } : null,
  };
}

export const triggerRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/triggers",
      operationId: "listTriggers",
      summary: "List the triggers, each with its next time and its last task",
      roles: ["auditor"],
      response: pageOf(triggerSchema),
    },
    async ({ api, caller }) => {
      const triggers = [...api.project.triggers.values()].filter(({ agent }) => reachesAgent(caller, agent));
      return { data: await Promise.all(triggers.map((trigger) => triggerView(api, trigger))), nextCursor: null };
    },
  ),

  route(
    {
      method: "post",
      path: "/v1/triggers/{name}/runs",
      operationId: "runTrigger",
      summary: "Run a schedule now, whatever its overlap",
      roles: ["operator"],
      status: 202,
      headers: intakeHeaders,
      query: waitQuery,
      response: taskSchema,
    },
    async (handling) => {
      const { api, caller, id: name } = handling;
      const trigger = api.project.triggers.get(name);
      if (!trigger || !reachesAgent(caller, trigger.agent))
        throw problem(
          "not_found",
          `There is no trigger named ${JSON.stringify(name.slice(0, 100))}.`,
          "`rienda triggers` lists them.",
        );
      if (!trigger.schedule)
        throw problem("not_scheduled", `${name} is a webhook, and has no input of its own.`, "Send it a signed event.");
      const { idempotency, traceparent } = applicantOf(handling);
      const occasion = ["run", idempotency?.key ?? mintToken()];
      const input = scheduledInput(trigger, await storeTime(api.store.adapter));
      return answerWithTask(handling, await fire(api, trigger, occasion, input, { traceparent, runBy: caller.name }));
    },
  ),
];
