import { digest, type Json, type Outcome } from "@rienda/protocol";
import type { Call } from "./call.ts";
import { conflictOf, type Effect, isLongWait, isOpen, proofOf } from "./effect.ts";
import { type Key, type Shared, unlessExpired } from "./shared.ts";

/** The effect that holds a tool's key. A done one is the tombstone that outlives its task. */
export interface KeyHolder {
  effectId: string;
  /**
   * `in_doubt` only once the doubt needs a person, a pause has put off its next try, or it waits for a callback: until
   * then, the calls that wait for it are not `waiting`.
   */
  status: "running" | "in_doubt" | "done";
  result: Json;
  expiresAt: number | null;
  /** An earlier effect under this key that a late result proved while this one held it. The key goes back to that one. */
  proven?: KeyHolder;
}

export function ledgerKey(tool: string, key: string): Key<KeyHolder> {
  return digest([tool, key]);
}

/** Set while a late word disputes a done effect. It stays if an operator then finds that the effect did not happen. */
export function disputeKey(effectId: string): Key<{ outcome: Outcome }> {
  return `dispute-${effectId}`;
}

export function updateDispute(shared: Shared, effect: Effect): void {
  if (effect.status !== "done" || effect.conflicts.length === 0) return;
  const conflict = conflictOf(effect);
  const key = disputeKey(effect.id);
  if (conflict?.outcome !== shared.get(key)?.outcome) shared.set(key, conflict ? { outcome: conflict.outcome } : null);
}

/**
 * Updates the holder of an effect's key. An effect never takes or frees a key that another one holds. `isIdle` says that
 * its next try has to wait, so that the calls behind it spend no time budget.
 */
export function updateHolder(shared: Shared, effect: Effect, isIdle: boolean): void {
  if (effect.key === null) return;
  const key = ledgerKey(effect.tool, effect.key);
  const current = shared.get(key);
  const next = successorOf(current, unlessExpired(asHolder(effect, isIdle), shared.now), effect, shared.now);
  if (digest(next) !== digest(current)) shared.set(key, next);
}

function successorOf(current: KeyHolder | null, own: KeyHolder | null, effect: Effect, now: number): KeyHolder | null {
  if (current && current.effectId !== effect.id) {
    const { proven, ...alone } = current;
    if (own?.status !== "done") return proven?.effectId === effect.id ? alone : current;
    if (current.status === "done") return current;
    // A holder with an expiry has already failed, and gives way to one that happened.
    return current.expiresAt === null ? { ...current, proven: own } : own;
  }
  const proven = unlessExpired(current?.proven, now);
  if (!proven || own?.status === "done") return own;
  return own && isOpen(effect) ? { ...own, proven } : proven;
}

function asHolder(effect: Effect, isIdle: boolean): KeyHolder | null {
  const done = (result: Json, at: number): KeyHolder => {
    const { keyTtlMs } = effect.terms;
    return { effectId: effect.id, status: "done", result, expiresAt: keyTtlMs === null ? null : at + keyTtlMs };
  };
  if (effect.status === "done") return done(effect.result, effect.settledAt ?? effect.createdAt);
  if (effect.status !== "failed") {
    const status = isLongWait(effect) || isIdle ? "in_doubt" : "running";
    return { effectId: effect.id, status, result: null, expiresAt: null };
  }
  // Whatever was decided, a late result proves that it happened, and it must not happen again.
  const proof = proofOf(effect);
  if (proof) return done(proof.result, proof.at);
  const { id: effectId, keyHeldUntil } = effect;
  return keyHeldUntil ? { effectId, status: "in_doubt", result: null, expiresAt: keyHeldUntil } : null;
}

/** What a rejection of this call also refuses: the same arguments, as written or as read, and the same key. */
export function fingerprints({ tool, args, judgement }: Pick<Call, "tool" | "args" | "judgement">): string[] {
  const forms = judgement?.basis?.args === undefined ? [args] : [args, judgement.basis.args];
  const byArgs = forms.map((form) => digest([tool, "args", form]));
  return judgement && judgement.key !== null ? [...byArgs, ledgerKey(tool, judgement.key)] : byArgs;
}
