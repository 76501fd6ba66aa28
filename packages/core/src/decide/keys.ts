import { type Failure, failure, type Judgement, type Observed, success } from "@rienda/protocol";
import { subjectOf } from "../call/subject.ts";
import { effectId as effectIdOf } from "../ids.ts";
import { effectiveArgsOf, readAs } from "../task/approval.ts";
import { authorityFor } from "../task/authority.ts";
import type { Blocker, Call } from "../task/call.ts";
import type { CommandOf } from "../task/commands.ts";
import type { Effect } from "../task/effect.ts";
import { guardedEffectsRepeatedBy } from "../task/guarded-repeats.ts";
import { scopesReadBy } from "../task/key-families.ts";
import { disputeKey, type KeyHolder, ledgerKey, ownerHash } from "../task/ledger.ts";
import { holdersOfFormerKeys } from "../task/rekeyed.ts";
import { effectsRepeatedBy, needsMark } from "../task/repeats.ts";
import type { Key } from "../task/shared.ts";
import { holdersOfOtherSpellings } from "../task/spellings.ts";
import { effectOfCall } from "../task/state.ts";
import { undoOf } from "../task/undo.ts";
import type { RepeatSigns } from "../verdict.ts";
import type { Decider } from "./decider.ts";

/**
 * The effect that keeps this call from running: the holder of its ledger key, or else the call's own earlier try. The
 * call's own effect counts only while one of its tries may still be running; otherwise a call that a person sent to run
 * again would wait for itself.
 */
export function holderInTheWay(decider: Decider, call: Call, key: Key<KeyHolder> | undefined): KeyHolder | null {
  const own = effectOfCall(decider.state, call.id);
  const holder = (key === undefined ? null : decider.shared.get(key)) ?? holdOfEarlierTry(own, decider.now);
  const isOwnAndIdle = holder?.status === "in_doubt" && holder.effectId === own?.id && own.unreported.length === 0;
  return isOwnAndIdle ? null : holder;
}

/** A try that may still be running blocks the next try until `keyHeldUntil`, even if the tool has no keys. */
function holdOfEarlierTry(own: Effect | undefined, now: number): KeyHolder | null {
  if (own?.status !== "failed" || !own.keyHeldUntil || now >= own.keyHeldUntil) return null;
  return { effectId: own.id, status: "in_doubt", result: null, expiresAt: own.keyHeldUntil };
}

/** Refuses a call whose key is held under a scope that its tool, or one that it shares keys with, had before. */
export function heldInFormerScope(
  { shared }: Decider,
  { tool }: Call,
  { judgement: { key, keyScope }, keyFamily }: CommandOf<"judge">,
): Failure | undefined {
  if (key === null || !keyFamily) return undefined;
  for (const scope of keyFamily.scopes) {
    const holder = scope === (keyScope ?? tool) ? null : shared.get(ledgerKey(scope, key));
    if (!holder || keyFamily.parted.some(([other, its]) => other === (holder.tool ?? scope) && its === scope)) continue;
    const message = `Nothing was run, because effect ${holder.effectId} holds this key from before a change of keyScope. Do not try it again.`;
    return failure("denied", message);
  }
  return undefined;
}

export function repeatSignsOf(decider: Decider, call: Call, command: CommandOf<"judge">): RepeatSigns {
  const mayReplay = command.judgement.effect === "read" ? undefined : decider.state.mayReplay;
  return { similar: similarEffects(decider, call, command), mayReplay };
}

/** The effects that this call may repeat under another key, or none. Those new to its reviewers come last. */
function similarEffects(decider: Decider, call: Call, command: CommandOf<"judge">): string[] {
  const { judgement } = command;
  const found =
    judgement.key === null
      ? identicalEffects(decider, call, judgement)
      : holdersOfSimilarKeys(decider, call, command, judgement.key);
  const isSeen = (id: string): number => Number(call.approval?.similar?.includes(id) ?? false);
  return [...new Set(found)].filter((id) => id !== effectIdOf(call.id)).sort((a, b) => isSeen(b) - isSeen(a));
}

function identicalEffects({ state, shared }: Decider, { tool, args }: Call, judgement: Judgement): string[] {
  if (!needsMark(judgement.effect, judgement.key)) return [];
  const action = { tool, args, ...readAs(judgement) };
  return [...effectsRepeatedBy(state, shared, action), ...guardedEffectsRepeatedBy(state, shared, action)];
}

/** The effects that hold this key in another spelling, under a tool that is gone, or in an earlier form. */
function holdersOfSimilarKeys(
  { shared }: Decider,
  call: Call,
  { judgement, keyFamily }: CommandOf<"judge">,
  key: string,
): string[] {
  const own = judgement.keyScope ?? call.tool;
  const args = effectiveArgsOf({ args: call.args, ...readAs(judgement) });
  return [
    ...scopesReadBy(own, keyFamily).flatMap((tool) => holdersOfOtherSpellings(shared, { tool, key })),
    ...(keyFamily?.formerNames ?? []).flatMap((scope) => shared.get(ledgerKey(scope, key))?.effectId ?? []),
    ...holdersOfFormerKeys(shared, { tool: own, key }, args),
  ];
}

export function blockerOf({ effectId, status, expiresAt }: KeyHolder): Blocker {
  return { effectId, inDoubt: status === "in_doubt", ...(expiresAt !== null && { until: expiresAt }) };
}

/**
 * A repeat is a success that carries the first result. An error would send the model looking for another way to do it.
 * If that result no longer stands, the repeat says so, or the model would report a payment that has been taken back.
 * A repeat asks nobody, so a call that needs approval must not learn another owner's result by naming its key.
 */
export function duplicateOf({ shared, state }: Decider, call: Call, holder: KeyHolder): Observed {
  const { judgement } = call;
  const { effectId, result, owner, tool = judgement?.keyScope ?? call.tool } = holder;
  // A result has no owner if its effect had left the ledger by the upgrade to format 3.
  const isForeign = owner === undefined ? result !== null : owner !== ownerHash(subjectOf(state).owner);
  const isWithheld = isForeign && !(judgement && authorityFor(call, judgement));
  const undo = undoOf({ id: effectId, tool });
  const undoing = shared.get(ledgerKey(undo.tool, undo.key));
  const isDenied = shared.get(disputeKey(effectId))?.outcome === "did_not_happen";
  const told = (fate: string, more = {}): Observed => {
    const message = `This was done once, but ${fate}. It was not run again, and will not be unless an operator frees its key.`;
    return success({ duplicate: true, ...more, message, result: isWithheld ? null : result });
  };
  if (undoing?.status === "done") return told("it has since been taken back, so it is not in effect", { undone: true });
  if (undoing) return told("it is being taken back");
  if (isDenied) return told("a later report says that it did not go through");
  if (isWithheld) return told(`${owner ? "" : "perhaps "}for another owner, so its result is not shown`);
  return success({ duplicate: true, result });
}
