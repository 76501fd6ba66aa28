export type { HostedTool } from "./hosted-tool.ts";
export type { LoadOptions } from "./loading.ts";
export { RunnerHandle } from "./runner-handle.ts";
export { layFiles } from "./shelf.ts";
export { Toolbox } from "./toolbox.ts";
export { tryLoading } from "./trial.ts";
