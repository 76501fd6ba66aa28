import { failure, iso, success } from "@rienda/protocol";
import { effectId as effectIdOf } from "../ids.ts";
import type { KeyFreeing } from "../task/commands.ts";
import { ledgerKey } from "../task/ledger.ts";
import { keyFreeingOf } from "../task/undo.ts";
import type { Decider } from "./decider.ts";

/** A key is freed only while that very effect holds it as done. It may have expired, and be another's by now. */
function isHeldBy(decider: Decider, { effectId, tool, key }: Omit<KeyFreeing, "note">): boolean {
  const holder = decider.shared.get(ledgerKey(tool, key));
  return holder?.effectId === effectId && holder.status === "done";
}

/** An undo that was asked to frees the original's key in the commit that records it as done, and no sooner. */
export function freeUndoneKey(decider: Decider): void {
  const { undoes } = decider.state;
  if (!undoes?.releaseKey || undoes.key === null) return;
  const original = { effectId: undoes.effectId, tool: undoes.tool, key: undoes.key };
  const isDone = decider.events.some(({ data }) => "outcome" in data && data.outcome === "happened");
  if (isDone && isHeldBy(decider, original)) decider.emit("key.freed", original);
}

/** Frees the key of an effect that was reversed outside Rienda. No tool runs, so its ledger entry is done at once. */
export function freeKey(decider: Decider, toolCallId: string, { note, ...original }: KeyFreeing): void {
  if (!isHeldBy(decider, original)) {
    decider.observe(toolCallId, failure("tool_error", `Effect ${original.effectId} no longer holds its key.`));
    return;
  }
  const { owner: by } = decider.state;
  const { tool, key } = keyFreeingOf({ id: original.effectId, tool: original.tool });
  const ids = { effectId: effectIdOf(toolCallId), toolCallId };
  const reason = "An administrator says that the effect was reversed outside Rienda.";
  const verdict = { decision: "allow" as const, reason, rule: "admin", policyVersion: "none" };
  const terms = { token: ids.effectId, timeoutMs: 0, leaseMs: 0, keyTtlMs: null, reconcilable: false };
  const result = { by, note, at: iso(decider.now) };
  decider.emit("call.judged", { toolCallId, tool, verdict, contract: "", effect: "irreversible", key, facts: null });
  decider.emit("effect.claimed", { ...ids, tool, key, approvedBy: by, ...terms });
  decider.emit("key.freed", original);
  decider.emit("effect.settled", { ...ids, token: terms.token, outcome: "happened", result });
  decider.observe(toolCallId, success(result));
}
