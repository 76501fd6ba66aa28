import type { Job } from "@rienda/core";
import { messageOf } from "@rienda/protocol";
import type { Log } from "./ports/adapter.ts";

export function logFailedJob(log: Log, { kind, taskId, subject, seq }: Job, error: unknown): void {
  const stack = error instanceof Error ? error.stack : undefined;
  const fields = { kind, taskId, subject, seq, reason: messageOf(error), stack };
  log.error(fields, "A job failed; the sweeper will send it again.");
}
