export type * from "./stand-in.ts";
export * from "./tool.ts";
