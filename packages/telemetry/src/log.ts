import { type DestinationStream as LogDestination, type Logger, pino } from "pino";

export type { LogDestination, Logger };

export const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "silent"] as const;

/** Writes JSON lines. Callers log fields that they chose, never a raw error: a provider's holds the whole prompt. */
export function createLogger(service: string, level: (typeof LOG_LEVELS)[number], destination: LogDestination): Logger {
  return pino(
    {
      level,
      base: { service, pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination,
  );
}
