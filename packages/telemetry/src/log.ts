import pino, { type DestinationStream as LogDestination, type Logger } from "pino";

export type { LogDestination, Logger };

export const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "silent"] as const;

const GATHER_MS = 25;

/** Each write wakes a thread here and the reader at the other end, which costs more than making the line. */
function gatheredStdout(): LogDestination {
  const stdout = pino.destination({ sync: false });
  let lines = "";
  function flush(): void {
    if (lines) stdout.write(lines);
    lines = "";
  }
  // Ahead of pino's own listener, which writes out what it holds.
  process.prependListener("exit", flush);
  return {
    write(line) {
      if (!lines) setTimeout(flush, GATHER_MS);
      lines += line;
    },
  };
}

/** JSON lines, by default on stdout. Callers log fields that they chose, never a raw error: a provider's holds the whole prompt. */
export function createLogger(
  service: string,
  level: (typeof LOG_LEVELS)[number],
  destination = gatheredStdout(),
): Logger {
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
