import type { Route } from "../http/route.ts";
import { approvalRoutes } from "./approvals.ts";
import { catalogRoutes } from "./catalog.ts";
import { effectRoutes } from "./effects.ts";
import { eventRoutes } from "./events.ts";
import { taskRoutes } from "./tasks.ts";

export const routes: Route[] = [...taskRoutes, ...eventRoutes, ...approvalRoutes, ...effectRoutes, ...catalogRoutes];
