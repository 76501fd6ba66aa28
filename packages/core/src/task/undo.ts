import type { ToolListing, Undoing } from "@rienda/protocol";
import type { Effect } from "./effect.ts";

// An undo is itself an effect, under a key made from the original's id. So the ledger shows it, it cannot happen twice,
// and the holder of that key is the original's `undoneBy`.

export interface KeyedTool {
  tool: string;
  key: string;
}

type Original = Pick<Effect, "id" | "tool">;

/** The name under which policy, pauses and the ledger know a tool's undo. */
export function undoToolOf(tool: string): string {
  return `${tool}.undo`;
}

/** Every name under which a tool's calls are judged. */
export function judgedNamesOf({ name, hasUndo }: Pick<ToolListing, "name" | "hasUndo">): string[] {
  return [name, ...(hasUndo ? [undoToolOf(name)] : []), `${name}.freeKey`];
}

export function undoOf({ id, tool }: Original): KeyedTool {
  return { tool: undoToolOf(tool), key: `undo:${id}` };
}

/** The ledger entry with which an administrator frees an effect's key. */
export function keyFreeingOf({ id, tool }: Original): KeyedTool {
  return { tool: `${tool}.freeKey`, key: `freeKey:${id}` };
}

/** The tool that a call or a ledger entry belongs to. */
export function originalToolOf(tool: string): string {
  return tool.replace(/\.(undo|freeKey)$/, "");
}

/** Copies what an undo needs from its effect, which retention or an erasure may delete while the undo waits. */
export function undoingOf(
  effect: Effect & Pick<Undoing, "agent">,
  request: Pick<Undoing, "note" | "releaseKey" | "byHand">,
): Undoing {
  const {
    id: effectId,
    tool,
    agent,
    key,
    effectiveArgs,
    facts,
    result,
    needs = [],
    sealedFacts,
    sealedResult,
  } = effect;
  const original = { effectId, tool, agent, key, facts, result, needs, ...request };
  return {
    ...original,
    ...(effect.keyScope && { keyScope: effect.keyScope }),
    ...(effectiveArgs !== undefined && { effectiveArgs }),
    ...(sealedFacts && { sealedFacts }),
    // Freeing a key changes nothing outside, so it needs no result, and a loss of history cannot make it a harmful repeat.
    ...(!request.byHand && { doneAt: doneAtOf(effect), ...(sealedResult && { sealedResult }) }),
  };
}

/** An effect that was discovered after a loss of history must have been done before that loss. */
function doneAtOf({ createdAt, resolution, clearedOfLossAt }: Effect): number {
  return clearedOfLossAt && resolution?.outcome === "happened" ? Math.min(createdAt, clearedOfLossAt - 1) : createdAt;
}
