import { storeTime } from "@rienda/engine";
import { DAYS_KEPT } from "@rienda/engine/ports";
import { overviewSchema, policyInForceSchema } from "@rienda/protocol/api";
import { z } from "zod";
import { type Route, route } from "../http/route.ts";

const SERVICES = ["api", "orchestrator", "tool-worker", "approvals"];

export const overviewRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/overview",
      operationId: "getOverview",
      summary: "Read daily totals, what is open, and what is running",
      roles: [],
      query: z.object({ days: z.coerce.number().int().min(1).max(DAYS_KEPT).default(14) }),
      response: overviewSchema,
    },
    async ({ api, query }) => {
      const { figures } = api.store;
      const [days, open, workload, policies, services] = await Promise.all([
        storeTime(api.store.adapter).then((now) => figures.days(query.days, now)),
        figures.open(),
        figures.workload(),
        figures.policies(),
        Promise.all(SERVICES.map(async (name) => ({ name, replicas: await figures.replicas(name) }))),
      ]);
      return overviewSchema.parse({ days, open, services, policies, ...workload });
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/policy",
      operationId: "getPolicy",
      summary: "List each policy that a live tool worker applies",
      roles: ["auditor"],
      response: policyInForceSchema,
    },
    async ({ api }) => ({ versions: await api.store.figures.policies() }),
  ),
];
