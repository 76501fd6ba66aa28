import { type Judgement, type Observed, success } from "@rienda/protocol";
import { effectId as effectIdOf } from "../ids.ts";
import { readAs } from "../task/approval.ts";
import type { Blocker, Call } from "../task/call.ts";
import type { Effect } from "../task/effect.ts";
import type { KeyHolder } from "../task/ledger.ts";
import { effectsRepeatedBy, needsMark } from "../task/repeats.ts";
import type { Key } from "../task/shared.ts";
import { holdersOfOtherSpellings } from "../task/spellings.ts";
import { effectOfCall } from "../task/state.ts";
import type { Decider } from "./decider.ts";

/**
 * The effect that keeps this call from running: the holder of its ledger key, if it has one, or else the call's own.
 * Its own counts only while one of its tries may still be running; otherwise a call that a person sent to run again
 * would wait for itself.
 */
export function holderInTheWay(decider: Decider, call: Call, key: Key<KeyHolder> | undefined): KeyHolder | null {
  const own = effectOfCall(decider.state, call.id);
  const holder = (key === undefined ? null : decider.shared.get(key)) ?? holdOfEarlierTry(own, decider.now);
  const isOwnAndIdle = holder?.status === "in_doubt" && holder.effectId === own?.id && own.unreported.length === 0;
  return isOwnAndIdle ? null : holder;
}

/** A try that is said not to have happened holds back the next one as a key would, whether or not the tool has keys. */
function holdOfEarlierTry(own: Effect | undefined, now: number): KeyHolder | null {
  if (own?.status !== "failed" || !own.keyHeldUntil || now >= own.keyHeldUntil) return null;
  return { effectId: own.id, status: "in_doubt", result: null, expiresAt: own.keyHeldUntil };
}

/** The effects that this call may repeat, though no key stops it. Those that its reviewers have not seen come last. */
export function similarEffects({ state, shared }: Decider, call: Call, judgement: Judgement): string[] {
  const { tool, args, approval } = call;
  const { key, effect } = judgement;
  const found = [
    ...(key === null ? [] : holdersOfOtherSpellings(shared, { tool, key })),
    ...(needsMark(effect, key) ? effectsRepeatedBy(state, shared, { tool, args, ...readAs(judgement) }) : []),
  ];
  const isSeen = (id: string): number => Number(approval?.similar?.includes(id) ?? false);
  return found.filter((id) => id !== effectIdOf(call.id)).sort((a, b) => isSeen(b) - isSeen(a));
}

export function blockerOf({ effectId, status, expiresAt }: KeyHolder): Blocker {
  return { effectId, inDoubt: status === "in_doubt", ...(expiresAt !== null && { until: expiresAt }) };
}

/**
 * A repeat is a success that carries the first result. An error would send the model looking for another way to do it.
 */
export function duplicateOf({ result }: KeyHolder): Observed {
  return success({ duplicate: true, result });
}
