export * from "./agents.ts";
export * from "./config.ts";
export * from "./environment.ts";
export { lintAgent } from "./lint.ts";
export * from "./nearest.ts";
export { lineAt, readTextFile } from "./text-file.ts";
export * from "./tool-files.ts";
