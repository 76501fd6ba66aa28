import { lossSchema, pageOf } from "@rienda/protocol/api";
import { type Route, route } from "../http/route.ts";
import { lossAsSeenBy } from "../pause-views.ts";

export const lossRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/store/losses",
      operationId: "listLosses",
      summary: "List each time that the store may have lost history, newest first",
      roles: ["auditor"],
      response: pageOf(lossSchema),
    },
    async ({ api, caller }) => ({
      data: (await api.store.history.losses()).toReversed().map((loss) => lossAsSeenBy(caller, loss)),
      nextCursor: null,
    }),
  ),
];
