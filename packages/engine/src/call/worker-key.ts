import { createHmac } from "node:crypto";
import { untilAnswered } from "../away.ts";
import { LATER } from "../ports/signals.ts";
import type { ToolWorker } from "./context.ts";

/** A hash that is the same in every worker, and that a reader of the store cannot make. `LATER` until an API has answered. */
export async function hashUnderWorkerKey(
  { store, workerKey }: ToolWorker,
  tool: string,
  text: string,
): Promise<string | typeof LATER> {
  const key = await untilAnswered(store, workerKey);
  if (key) return createHmac("sha256", key).update(text).digest("base64url");
  store.log.warn({ tool }, "A call waits for the API, which has not yet given this worker its key.");
  return LATER;
}
