import { digest, type Json, type Outcome } from "@rienda/protocol";
import type { Call } from "./call.ts";
import { conflictOf, type Effect, isLongWait, isOpen, proofOf } from "./effect.ts";
import { type Key, type Shared, unlessExpired } from "./shared.ts";

/** The effect that holds a tool's key. A done holder outlives its task, so that it still stops repeats. */
export interface KeyHolder {
  effectId: string;
  /** The effect's tool. It is left out where it is the key's scope. */
  tool?: string;
  /**
   * `in_doubt` means that the wait may be long: the doubt needs a person, the next try is paused, or a callback is
   * awaited. Only then are the tasks that wait for this key `waiting`.
   */
  status: "running" | "in_doubt" | "done";
  result: Json;
  /** The hash of the name of the result's owner. It is erased with the result. */
  owner?: string;
  expiresAt: number | null;
  /** An earlier effect under this key that a late result proved. It gets the key back if this effect fails. */
  proven?: KeyHolder;
}

/** What a key belongs to: the `keyScope` that its tool shares with others, or else that tool alone. */
export function scopeOf({ tool, keyScope }: { tool: string; keyScope?: string | undefined }): string {
  return keyScope ?? tool;
}

export function ledgerKey(scope: string, key: string): Key<KeyHolder> {
  return digest([scope, key]);
}

/** Set while a late result disputes a done effect. It stays if an operator finds that the effect did not happen. */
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
 * Updates the holder of an effect's key. An effect never takes or frees a key that another one holds. `isIdle` means
 * that the effect's next try has to wait, so the calls that wait for the key spend no time budget.
 */
export function updateHolder(shared: Shared, effect: Effect, owner: string, isIdle: boolean): void {
  if (effect.key === null) return;
  const key = ledgerKey(scopeOf(effect), effect.key);
  const current = shared.get(key);
  const next = successorOf(current, unlessExpired(asHolder(effect, owner, isIdle), shared.now), effect, shared.now);
  if (digest(next) !== digest(current)) shared.set(key, next);
}

export function ownerHash(owner: string): string {
  return digest(["owner", owner]).slice(0, 16);
}

/** Formats 1 and 2 stored no owner with a key, so this adds that of its effect. */
export function addOwnerToHolder(shared: Shared, effect: Effect, owner: string): void {
  if (effect.key === null) return;
  const key = ledgerKey(scopeOf(effect), effect.key);
  const holder = shared.get(key);
  if (holder?.effectId === effect.id && holder.result !== null && !holder.owner)
    shared.set(key, { ...holder, owner: ownerHash(owner) });
}

function successorOf(current: KeyHolder | null, own: KeyHolder | null, effect: Effect, now: number): KeyHolder | null {
  if (current && current.effectId !== effect.id) {
    const { proven, ...alone } = current;
    if (own?.status !== "done") return proven?.effectId === effect.id ? alone : current;
    if (current.status === "done") return current;
    // An unfinished holder has an expiry only if it has failed, so the effect that happened replaces it.
    return current.expiresAt === null ? { ...current, proven: own } : own;
  }
  const proven = unlessExpired(current?.proven, now);
  if (!proven || own?.status === "done") return own;
  return own && isOpen(effect) ? { ...own, proven } : proven;
}

function asHolder(effect: Effect, owner: string, isIdle: boolean): KeyHolder | null {
  const holding = { effectId: effect.id, ...(effect.keyScope && { tool: effect.tool }) };
  const done = (result: Json, at: number): KeyHolder => {
    const { keyTtlMs } = effect.terms;
    const expiresAt = keyTtlMs === null ? null : at + keyTtlMs;
    return { ...holding, status: "done", result, owner: ownerHash(owner), expiresAt };
  };
  if (effect.status === "done") return done(effect.result, effect.settledAt ?? effect.createdAt);
  if (effect.status !== "failed") {
    const status = isLongWait(effect) || isIdle ? "in_doubt" : "running";
    return { ...holding, status, result: null, expiresAt: null };
  }
  // A late result can prove that a failed effect happened, and the key must then stop a repeat.
  const proof = proofOf(effect);
  if (proof) return done(proof.result, proof.at);
  const { keyHeldUntil } = effect;
  return keyHeldUntil ? { ...holding, status: "in_doubt", result: null, expiresAt: keyHeldUntil } : null;
}

/** Hashes that identify a call for a rejection: its arguments, as written and as read, and its key. */
export function fingerprints({ tool, args, judgement }: Pick<Call, "tool" | "args" | "judgement">): string[] {
  const forms = judgement?.basis?.args === undefined ? [args] : [args, judgement.basis.args];
  const byArgs = forms.map((form) => digest([tool, "args", form]));
  return judgement && judgement.key !== null
    ? [...byArgs, ledgerKey(judgement.keyScope ?? tool, judgement.key)]
    : byArgs;
}
