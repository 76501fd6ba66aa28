import type { Route } from "../http/route.ts";
import { approvalRoutes } from "./approvals.ts";
import { auditRoutes } from "./audit.ts";
import { catalogRoutes } from "./catalog.ts";
import { effectRoutes } from "./effects.ts";
import { eventRoutes } from "./events.ts";
import { memoryRoutes } from "./memory.ts";
import { taskRoutes } from "./tasks.ts";

export const routes: Route[] = [
  ...taskRoutes,
  ...eventRoutes,
  ...auditRoutes,
  ...approvalRoutes,
  ...effectRoutes,
  ...catalogRoutes,
  ...memoryRoutes,
];
