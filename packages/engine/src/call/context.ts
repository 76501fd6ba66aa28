import {
  type Call,
  type Effect,
  effectiveArgsOf,
  findCall,
  idempotencyKeyOf,
  type TaskState,
  traceparentOfCall,
} from "@rienda/core";
import type { Halts } from "../halts.ts";
import type { CallContext, LayFiles, ServedTool, ToolHandle, ToolPort } from "../ports/tools.ts";
import type { Snapshot } from "../snapshot.ts";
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
  /** A secret that all workers share and the store lacks, or `undefined` if this one does not have it yet. */
  workerKey(): Promise<string | undefined>;
  layFiles: LayFiles;
}

/** One pass of a call through a worker. */
export interface Attempt {
  worker: ToolWorker;
  snapshot: Snapshot;
  call: Call;
  tool: ServedTool;
  handle: ToolHandle;
  /** From `callbackSecretFor`. */
  callbackSecret: string | undefined;
}

export function contextOf(state: TaskState, toolCallId: string): CallContext {
  const idempotencyKey = idempotencyKeyOf(state, toolCallId);
  const traceparent = traceparentOfCall(state, toolCallId);
  return { taskId: state.id, toolCallId, idempotencyKey, metadata: state.metadata, traceparent };
}

type Authorised = Pick<Effect, "toolCallId" | "args" | "effectiveArgs" | "facts" | "sealedFacts" | "approvedBy">;

/** The runner parses the arguments again, and takes each computed default from `approvedArgs`. */
export function contextOfRun(state: TaskState, run: Authorised): CallContext {
  const { toolCallId, facts, sealedFacts, approvedBy } = run;
  const bound = (approvedBy !== "policy" || run.effectiveArgs !== undefined) && { approvedArgs: effectiveArgsOf(run) };
  return { ...contextOf(state, toolCallId), facts, sealedFacts, approvedBy, ...bound };
}

/** As `contextOfRun`, with the preview that the call's approvers saw. A call that policy let run has none. */
export function contextOfExecute(state: TaskState, run: Authorised): CallContext {
  const approval = run.approvedBy === "policy" ? undefined : findCall(state, run.toolCallId)?.approval;
  const { preview, sealedPreview } = approval?.briefing ?? {};
  return { ...contextOfRun(state, run), ...(preview !== undefined && { preview, sealedPreview }) };
}
