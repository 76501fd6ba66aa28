import { storeTime } from "@rienda/engine";
import { pageOf, quotaUseSchema } from "@rienda/protocol/api";
import { type Route, route } from "../http/route.ts";

export const quotaRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/quotas",
      operationId: "listQuotas",
      summary: "List the quotas, and how much of each is in use",
      roles: ["auditor"],
      response: pageOf(quotaUseSchema),
    },
    async ({ api }) => ({ data: await api.store.quotaUse.all(await storeTime(api.store.adapter)), nextCursor: null }),
  ),
];
