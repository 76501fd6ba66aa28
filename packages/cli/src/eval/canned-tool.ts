import { undoToolOf } from "@rienda/core";
import type { ServedTool } from "@rienda/engine/ports";
import type { EvalCase } from "@rienda/project";
import type { JsonObject, RunOutcome } from "@rienda/protocol";
import type { HostedTool } from "@rienda/runner";
import type { Script } from "./script.ts";

/**
 * The real tool up to its verdict: its schema, `key`, `approval`, and `facts` and `preview` unless the case has them.
 * Its `execute`, `undo` and `reconcile` cannot be reached from here.
 */
export function cannedTool(
  real: HostedTool,
  results: Script<EvalCase["results"][number]>,
  onMissing: (tool: string, args: JsonObject) => void,
): ServedTool {
  // A canned result is what the callback would have brought, so nothing is waited for.
  const { callbackMs: _callback, ...listing } = real.listing;
  const { keyTtlMs } = real;
  const tool = listing.name;
  function outcomeOf(called: string, args: JsonObject): RunOutcome {
    const { result, error } = results.take({ tool: called, args }) ?? {};
    if (result !== undefined) return { kind: "returned", value: result };
    if (error === undefined) onMissing(called, args);
    return {
      kind: "threw",
      message: error ?? "The case has no result for this call.",
      harmless: true,
      retryable: false,
    };
  }
  return {
    ...{ listing, keyTtlMs, isReconcilable: false, isBusy: false, isSwampedFor: () => false },
    async open(...given) {
      const handle = await real.open(...given);
      if ("lost" in handle) return handle;
      return {
        async prepare(args, context) {
          const { facts } = results.peek({ tool, args }) ?? {};
          const prepared = await handle.prepare(args, { ...context, facts });
          // Policy reads a case's facts as they are written.
          const isGiven = facts !== undefined && "key" in prepared;
          return isGiven ? { ...prepared, unmasked: { ...prepared.unmasked, facts } } : prepared;
        },
        async preview(args, context) {
          const { preview } = results.peek({ tool, args }) ?? {};
          return preview === undefined ? handle.preview(args, context) : { preview };
        },
        execute: async (args) => ({ outcome: outcomeOf(tool, args) }),
        undo: async (args) => ({ outcome: outcomeOf(undoToolOf(tool), args) }),
        reconcile: async () => ({ outcome: "unknown", result: null, note: null }),
        release: () => handle.release(),
        [Symbol.dispose]: () => handle.release(),
      };
    },
  };
}
