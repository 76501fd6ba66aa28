import { effectiveArgsOf, keyFreeingOf, type TaskState, undoOf } from "@rienda/core";
import { canonicalJson, containsMasks, failure, type JsonObject, type Undoing, wasCut } from "@rienda/protocol";
import type { CallContext, Prepared, ServedTool, ToolHandle } from "../ports/tools.ts";

// An undo and the freeing of a key are each served as a tool of their own, so the path of a call has no branch for them.
// Both are judged on the arguments and facts of the original effect. Fresh facts would have been changed by that effect.

/** A tool's `keyTtl`, `keyScope`, `reconcile`, `preview`, `callback` and `undo` describe its own effect, so none of them applies to an undo. */
const PLAIN = { keyTtlMs: null, isReconcilable: false };

function recorded({ effectiveArgs, facts, sealedFacts }: Undoing, args: JsonObject, key: string): Prepared {
  return { args: effectiveArgsOf({ args, effectiveArgs }), key, facts, sealedFacts, opinion: null };
}

/** The `undo` of a tool, if it still has one. */
export function undoToolFor(undoes: Undoing, tool: ServedTool | undefined): ServedTool | undefined {
  if (!tool?.listing.hasUndo) return undefined;
  const {
    callbackMs: _callbackMs,
    keyScope: _keyScope,
    hasPreview: _hasPreview,
    hasUndo: _hasUndo,
    ...listing
  } = tool.listing;
  return {
    ...PLAIN,
    listing: { ...listing, effect: "irreversible" },
    get isBusy() {
      return tool.isBusy;
    },
    isSwampedFor: (owner) => tool.isSwampedFor(owner),
    async open(...given) {
      const handle = await tool.open(...given);
      return "lost" in handle ? handle : undoHandle(undoes, handle);
    },
  };
}

function undoHandle(undoes: Undoing, handle: ToolHandle): ToolHandle {
  const { effectId: id, tool, effectiveArgs, facts, sealedFacts, result, sealedResult } = undoes;
  const ofOriginal = (args: JsonObject, context: CallContext): CallContext => {
    const approvedArgs = effectiveArgsOf({ args, effectiveArgs });
    return { ...context, approvedArgs, facts, sealedFacts, result, sealedResult };
  };
  const undo: ToolHandle["undo"] = (args, context, ...rest) => handle.undo(args, ofOriginal(args, context), ...rest);
  return {
    async prepare(args, context) {
      if (wasCut(result))
        return failure("tool_error", `The result of ${id} was cut, so its undo was not run. Reverse it by hand.`);
      const read = await handle.prepare(args, ofOriginal(args, context));
      if (!("key" in read)) return read;
      const original = recorded(undoes, args, undoOf({ id, tool }).key);
      if (canonicalJson(read.args) === canonicalJson(original.args)) return { ...original, unmasked: read.unmasked };
      const message = `The schema of ${tool} no longer gives the arguments that effect ${id} ran with, so its undo was not run. Reverse it by hand.`;
      return failure("invalid_args", message);
    },
    lookUpFacts: (args, context) =>
      handle.prepare(args, { ...context, approvedArgs: effectiveArgsOf({ args, effectiveArgs }) }),
    execute: undo,
    undo,
    reconcile: (args, context) => handle.reconcile(args, context),
    release: () => handle.release(),
    [Symbol.dispose]: () => handle.release(),
  };
}

/**
 * The tool `<tool>.freeKey`, which changes nothing outside. The core frees the key in the commit that records it as done. Like a
 * tool with `approval: false`, it runs unless a rule says otherwise.
 */
export function keyFreeingToolFor(undoes: Undoing, { owner }: TaskState, original: ServedTool | undefined): ServedTool {
  const { key } = keyFreeingOf({ id: undoes.effectId, tool: undoes.tool });
  const opinion = { decision: "allow" as const, reason: "An administrator says that it was reversed outside Rienda." };
  const execute: ToolHandle["execute"] = async () => ({
    outcome: { kind: "returned", value: { by: owner, note: undoes.note } },
  });
  return {
    ...PLAIN,
    listing: { contract: "freeKey", codeHash: "", effect: "idempotent", timeoutMs: 5000, driftingFacts: [] },
    isBusy: false,
    isSwampedFor: () => false,
    open: async (...given) => ({
      async prepare(args, context) {
        const prepared = { ...recorded(undoes, args, key), opinion };
        // Only the original tool's worker can give the true value of what is masked. If it cannot, a rule that reads one fails.
        const opened = containsMasks([undoes.facts, undoes.effectiveArgs ?? args]) && (await original?.open(...given));
        if (!opened || "lost" in opened) return prepared;
        using handle = undoHandle({ ...undoes, result: null }, opened);
        const read = await handle.prepare(args, context);
        return "key" in read ? { ...prepared, unmasked: read.unmasked } : prepared;
      },
      execute,
      undo: execute,
      reconcile: async () => ({ outcome: "unknown", result: null, note: null }),
      release() {},
      [Symbol.dispose]() {},
    }),
  };
}
