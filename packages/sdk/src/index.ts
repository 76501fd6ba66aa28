export * from "./client/index.ts";
export type * from "./stand-in.ts";
export * from "./tool.ts";
export * from "./webhook.ts";
