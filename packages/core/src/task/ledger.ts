import { digest, type Json } from "@rienda/protocol";
import { HISTORY_LOST, QUOTAS_CHANGED } from "../controls.ts";
import type { Call } from "./call.ts";
import { leadsOf, reportKey } from "./children.ts";
import { type Effect, isLongWait, isOpen, proofOf } from "./effect.ts";
import { findCall, isFinal, isHeldBack, type TaskState } from "./state.ts";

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

/** The ledger keys that a decision relies on. `null` is a key that was read and found free. */
export type Holders = ReadonlyMap<string, KeyHolder | null>;

export function ledgerKey(tool: string, key: string): string {
  return digest([tool, key]);
}

/** The key whose fate can end a call's wait. */
export function watchedKey({ phase, tool, judgement }: Call): string | undefined {
  const waits = phase === "gated" || phase === "parked" || phase === "watching" || phase === "deferred";
  return waits && judgement && judgement.key !== null ? ledgerKey(tool, judgement.key) : undefined;
}

/** Watched like a key by tasks with a stalled call, which are woken whenever a worker has loaded its tools. */
export const TOOLS_LOADED = "tools";

export function watchedKeys(state: TaskState | undefined): Set<string> {
  if (!state) return new Set();
  const reports = state.children?.map(({ id }) => reportKey(id)) ?? [];
  const ofDoubts = state.effects.some(({ doubt }) => doubt) ? [HISTORY_LOST] : [];
  if (isFinal(state)) return new Set([...reports, ...ofDoubts]);
  const ofCalls = state.calls.flatMap((call) => {
    // A pause is watched under its id.
    if (call.phase === "paused") return call.pause.id;
    return call.phase === "stalled" ? TOOLS_LOADED : (watchedKey(call) ?? []);
  });
  return new Set([
    ...ofCalls,
    ...ofDoubts,
    ...reports,
    ...leadsOf(state),
    ...(state.awaitedPlace ? [QUOTAS_CHANGED] : []),
  ]);
}

export function holderOf(holders: Holders, key: string, now: number): KeyHolder | null {
  const holder = holders.get(key);
  if (holder === undefined) throw new Error(`A decision needs the ledger key ${key}, which was not read.`);
  return unlessExpired(holder, now);
}

function unlessExpired(holder: KeyHolder | null | undefined, now: number): KeyHolder | null {
  return holder && (holder.expiresAt === null || now < holder.expiresAt) ? holder : null;
}

/** Between two tries, and the next must wait for a pause to end, or after that for a place. */
export function isSetAside(state: TaskState, { toolCallId, status, deadline }: Effect): boolean {
  if (status !== "running" || deadline !== null) return false;
  return isHeldBack(state) || findCall(state, toolCallId)?.phase === "paused";
}

/** The holders after an effect changed. An effect never takes or frees a key that another one holds. */
export function evolveHolders(holders: Holders, effect: Effect, now: number, isIdle: boolean): Holders {
  if (effect.key === null) return holders;
  const key = ledgerKey(effect.tool, effect.key);
  const current = holderOf(holders, key, now);
  const next = successorOf(current, unlessExpired(asHolder(effect, isIdle), now), effect, now);
  return digest(next) === digest(current) ? holders : new Map(holders).set(key, next);
}

function successorOf(current: KeyHolder | null, own: KeyHolder | null, effect: Effect, now: number): KeyHolder | null {
  if (current && current.effectId !== effect.id) {
    if (own?.status !== "done" || current.status === "done") return current;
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
