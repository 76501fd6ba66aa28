export type { Publication, ToolCatalog } from "./catalog.ts";
export { isUnavailable, type WhenAway } from "./connection.ts";
export type { OutboxEntry } from "./deliveries.ts";
export { type Consumer, type Delivery, LATER } from "./queues.ts";
export type { Page } from "./records.ts";
export { msUntil, type Snapshot, timeOf } from "./snapshot.ts";
export { Store } from "./store.ts";
export type { Executed } from "./tasks.ts";
export type { Change } from "./writes.ts";
