export { logTransitions } from "./event-log.ts";
export { createLogger, LOG_LEVELS, type Logger } from "./log.ts";
export { newTrace, parseTraceparent } from "./trace-context.ts";
export { startTracing, type Tracing } from "./tracing.ts";
