import { EFFECT_STATUSES } from "@rienda/protocol";
import { effectSchema, pageOf, resolutionSchema } from "@rienda/protocol/api";
import { z } from "zod";
import { seesEffect } from "../access/reach.ts";
import { effectViews, findEffect, viewOfEffect } from "../effect-views.ts";
import { problem, refused } from "../http/problems.ts";
import { type Route, route } from "../http/route.ts";
import { searchOf, searchQuery } from "../http/search.ts";

export const effectRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/effects",
      operationId: "listEffects",
      summary: "List or search the ledger",
      roles: ["auditor"],
      searchesIn: ["metadata", "args", "facts"],
      query: searchQuery.extend({
        status: z.enum(EFFECT_STATUSES).optional(),
        taskId: z.string().optional(),
        tool: z.string().optional(),
        approvedBy: z.string().optional().describe("One of the people who approved it, or `policy`."),
        key: z.string().optional(),
      }),
      response: pageOf(effectSchema),
    },
    async (handling) => {
      const {
        api,
        caller,
        query: { status, tool, taskId },
      } = handling;
      const { data, nextCursor } = await api.store.records.list("effects", {
        ...searchOf(handling),
        taskId,
        where: { status, tool },
        visible: (effect) => seesEffect(caller, effect),
      });
      return { data: await effectViews(api, data), nextCursor };
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/effects/{id}",
      operationId: "getEffect",
      summary: "Read a ledger entry",
      roles: ["auditor"],
      response: effectSchema,
    },
    async (handling) => viewOfEffect(handling.api, await findEffect(handling)),
  ),

  route(
    {
      method: "post",
      path: "/v1/effects/{id}/resolution",
      operationId: "resolveEffect",
      summary: "Say whether an effect happened, when it is in doubt or waits for a callback",
      roles: ["operator"],
      body: resolutionSchema,
      response: effectSchema,
    },
    async (handling) => {
      const { api, caller, id } = handling;
      const { outcome, result = null, note, doubtId = null } = handling.body;
      const effect = await findEffect(handling);
      // A service that reports a refusal would only refuse again.
      const { retry = effect.status !== "running" } = handling.body;
      const finding = { outcome, result, retry, by: caller.name, note: note || null };
      const executed = await api.store.tasks.execute(effect.taskId, {
        type: "resolve",
        effectId: id,
        doubtId,
        ...finding,
      });
      if (executed?.refusal?.code === "invalid_request") throw refused(executed.refusal);
      const current = await findEffect(handling);
      const { resolution, status } = current;
      const isRepeat = status !== "in_doubt" && resolution?.by === caller.name && resolution.outcome === outcome;
      if ((executed && !executed.refusal) || isRepeat) return viewOfEffect(api, current);
      if (executed?.refusal && status === "in_doubt") throw refused(executed.refusal);
      throw problem("effect_settled", `Effect ${id} is ${status}, not in doubt.`, "This resolution changed nothing.");
    },
  ),
];
