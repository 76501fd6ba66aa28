export type { HostedTool } from "./hosted-tool.ts";
export type { LoadOptions } from "./loading.ts";
export type { CallContext, Prepared } from "./protocol.ts";
export { type Run, Session } from "./session.ts";
export { Toolbox } from "./toolbox.ts";
