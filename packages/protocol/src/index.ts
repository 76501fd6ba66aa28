// Modules that load Zod (`api`, `chat`, `receipt`, `schemas`) are imported by their own path, as are those of `review/`.
// Some of these load `node:crypto`, so a browser takes only types from here, and values by their own path.
export * from "./agent.ts";
export * from "./approval.ts";
export * from "./attachment.ts";
export * from "./budget.ts";
export * from "./changes.ts";
export * from "./controls.ts";
export * from "./decode-text.ts";
export * from "./delivery.ts";
export * from "./effect.ts";
export * from "./errors.ts";
export * from "./events.ts";
export * from "./json.ts";
export * from "./key.ts";
export * from "./limits.ts";
export * from "./live-text.ts";
export * from "./lost-history.ts";
export * from "./model-name.ts";
export * from "./names.ts";
export * from "./observation.ts";
export * from "./read-json.ts";
export * from "./report.ts";
export * from "./task.ts";
export * from "./text.ts";
export * from "./time.ts";
export * from "./tool.ts";
export * from "./verdict.ts";
