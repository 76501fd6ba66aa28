import { APPROVALS_QUEUE, DEFAULT_POOL, poolQueue, STEPS_QUEUE } from "@rienda/core";
import { overviewSchema } from "@rienda/core/api";
import { DAYS_KEPT } from "@rienda/store";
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
      const { figures, catalog } = api.store;
      const tools = [...(await catalog.tools()).tools.values()];
      const poolNames = [...new Set([DEFAULT_POOL, ...tools.map(({ pool }) => pool)])].sort();
      const [days, open, queues, services, pools] = await Promise.all([
        figures.days(query.days, Date.now()),
        figures.open(),
        Promise.all(
          [STEPS_QUEUE, APPROVALS_QUEUE, ...poolNames.map(poolQueue)].map(async (name) => ({
            name,
            ...(await api.store.queues.depth(name)),
          })),
        ),
        Promise.all(SERVICES.map(async (name) => ({ name, replicas: await figures.replicas(name) }))),
        Promise.all(
          poolNames.map(async (name) => ({
            name,
            tools: tools.filter(({ pool }) => pool === name).length,
            hasWorker: await catalog.isPresent(name),
          })),
        ),
      ]);
      return { days, open, queues, services, pools };
    },
  ),
];
