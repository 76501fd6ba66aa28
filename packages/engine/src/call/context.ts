import { type Effect, effectiveArgsOf, type TaskState, traceparentOfCall } from "@rienda/core";
import { digest } from "@rienda/protocol";
import type { Halts } from "../halts.ts";
import type { CallContext, LayFiles, ToolPort } from "../ports/tools.ts";
import type { Store } from "../store/store.ts";

/** What a call needs of the process that works on it. */
export interface ToolWorker {
  /** The worker's id in its claims and in the `RollCall`. */
  id: string;
  store: Store;
  tools: ToolPort;
  halts: Halts;
  /** Where the API can be reached from outside, for callbacks. */
  publicUrl: string;
  layFiles: LayFiles;
}

export function contextOf(state: TaskState, toolCallId: string): CallContext {
  // The trace's random id keeps the key from being guessed, and from colliding with another installation's.
  const idempotencyKey = digest([state.trace.spanId, toolCallId]);
  const traceparent = traceparentOfCall(state, toolCallId);
  return { taskId: state.id, toolCallId, idempotencyKey, metadata: state.metadata, traceparent };
}

type Authorised = Pick<Effect, "toolCallId" | "args" | "effectiveArgs" | "facts" | "sealedFacts" | "approvedBy">;

/** The runner parses the arguments again. If people approved them, it checks the result against `approvedArgs`. */
export function contextOfRun(state: TaskState, run: Authorised): CallContext {
  const { toolCallId, facts, sealedFacts, approvedBy } = run;
  const bound = approvedBy !== "policy" && { approvedArgs: effectiveArgsOf(run) };
  return { ...contextOf(state, toolCallId), facts, sealedFacts, approvedBy, ...bound };
}
