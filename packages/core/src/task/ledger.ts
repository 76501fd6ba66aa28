import { digest, type Json } from "../json.ts";
import type { Command } from "./commands.ts";
import type { Effect } from "./effect.ts";
import { type Call, findCall, type TaskState } from "./state.ts";

/** The effect that holds a tool's key. A done one is the tombstone that outlives its task. */
export interface KeyHolder {
  effectId: string;
  /** `in_doubt` only once the doubt needs a person: until then, the calls that wait for it are not `waiting`. */
  status: "running" | "in_doubt" | "done";
  result: Json;
  expiresAt: number | null;
}

/** The ledger keys that a decision relies on. `null` is a key that was read and found free. */
export type Holders = ReadonlyMap<string, KeyHolder | null>;

export function ledgerKey(tool: string, key: string): string {
  return digest([tool, key]);
}

/** The key whose fate can end a call's wait. */
export function watchedKey({ phase, tool, judgement }: Call): string | undefined {
  const waits = phase === "asking" || phase === "parked" || phase === "watching";
  return waits && judgement && judgement.key !== null ? ledgerKey(tool, judgement.key) : undefined;
}

export function watchedKeys(state: TaskState | undefined): Set<string> {
  return new Set(state?.calls.flatMap((call) => watchedKey(call) ?? []));
}

/** Every key that must be read before deciding these commands, and checked when committing them. */
export function keysNeeded(state: TaskState, commands: readonly Command[]): Set<string> {
  const keys = new Set<string>();
  const add = (tool: string | undefined, key: string | null | undefined): void => {
    if (tool !== undefined && typeof key === "string") keys.add(ledgerKey(tool, key));
  };
  for (const call of state.calls) add(call.tool, call.judgement?.key);
  for (const effect of state.effects) add(effect.tool, effect.key);
  for (const command of commands) {
    if (command.type === "judge") add(findCall(state, command.toolCallId)?.tool, command.judgement.key);
  }
  return keys;
}

export function holderOf(holders: Holders, key: string, now: number): KeyHolder | null {
  const holder = holders.get(key);
  if (holder === undefined) throw new Error(`A decision needs the ledger key ${key}, which was not read.`);
  return holder && (holder.expiresAt === null || now < holder.expiresAt) ? holder : null;
}

/** The holders after an effect changed. An effect never takes or frees a key that another one holds. */
export function evolveHolders(holders: Holders, effect: Effect, now: number): Holders {
  if (effect.key === null) return holders;
  const key = ledgerKey(effect.tool, effect.key);
  const current = holderOf(holders, key, now);
  if (current && current.effectId !== effect.id) return holders;
  const next = asHolder(effect);
  return next?.status === current?.status ? holders : new Map(holders).set(key, next);
}

function asHolder(effect: Effect): KeyHolder | null {
  const done = (result: Json, at: number): KeyHolder => {
    const { keyTtlMs } = effect.terms;
    return { effectId: effect.id, status: "done", result, expiresAt: keyTtlMs === null ? null : at + keyTtlMs };
  };
  if (effect.status === "done") return done(effect.result, effect.settledAt ?? effect.createdAt);
  if (effect.status !== "failed") {
    const status = effect.doubt?.needsPerson ? "in_doubt" : "running";
    return { effectId: effect.id, status, result: null, expiresAt: null };
  }
  // Whatever was decided, a late result proves that it happened, and it must not happen again.
  const proof = effect.conflicts.find((conflict) => conflict.outcome === "happened");
  return proof ? done(proof.result, proof.at) : null;
}

/** What a rejection of this call also refuses: the same arguments, and the same key. */
export function fingerprints(call: Call, key: string | null): string[] {
  const byArgs = digest([call.tool, "args", call.args]);
  return key === null ? [byArgs] : [byArgs, ledgerKey(call.tool, key)];
}
