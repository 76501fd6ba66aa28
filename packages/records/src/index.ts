export type { Announcement } from "./batch-announcements.ts";
export type { Receiver } from "./deliveries.ts";
export { givesWayToRemoval } from "./removals.ts";
export { retention } from "./retention.ts";
export { ServiceStore } from "./service-store.ts";
export type { SessionHolder } from "./sessions.ts";
export type { Trial, TrialResult } from "./trials.ts";
