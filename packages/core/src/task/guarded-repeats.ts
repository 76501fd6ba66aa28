import { digest } from "@rienda/protocol";
import type { Effect } from "./effect.ts";
import { mayHaveHappened, needsMark } from "./repeats.ts";
import type { Key, Shared } from "./shared.ts";
import type { TaskState } from "./state.ts";

// Each guarded call is a task of its own, so no task's marks show that one repeats another. Its effect is instead listed
// under shared keys that are made from its owner, tool and arguments. Those keys are conditions of the next claim.

type Action = Pick<Effect, "tool" | "args">;
type Listed = { effectIds: string[]; expiresAt: number | null };

/** Rienda never learns that a caller's run has ended. */
const RUN_KEPT_MS = 30 * 86_400_000;

function keysOf(
  { owner, runId }: TaskState,
  { tool, args }: Action,
): { run: Key<Listed> | undefined; doubt: Key<Listed> } {
  return {
    run: runId === undefined ? undefined : digest(["of run", owner, runId, tool, args]),
    doubt: digest(["in doubt", owner, tool, args]),
  };
}

function list(shared: Shared, key: Key<Listed>, id: string, isListed: boolean, expiresAt: number | null): void {
  const { effectIds: had = [] } = shared.get(key) ?? {};
  if (had.includes(id) === isListed) return;
  const effectIds = isListed ? [...had, id] : had.filter((other) => other !== id);
  shared.set(key, effectIds.length > 0 ? { effectIds, expiresAt } : null);
}

/** Keeps the lists up to date with one change of an effect. */
export function listGuardedEffect(shared: Shared, state: TaskState, effect: Effect, earlier: Effect | undefined): void {
  if (!state.guarded || !needsMark(effect.class, effect.key)) return;
  const { run, doubt } = keysOf(state, effect);
  if (run) list(shared, run, effect.id, mayHaveHappened(effect), shared.now + RUN_KEPT_MS);
  const isInDoubt = effect.status === "in_doubt";
  if (isInDoubt || earlier?.status === "in_doubt") list(shared, doubt, effect.id, isInDoubt, null);
}

/** The identical effects that the caller's run has had, and those of any run that are in doubt. */
export function guardedEffectsRepeatedBy(state: TaskState, shared: Shared, action: Action): string[] {
  if (!state.guarded) return [];
  return Object.values(keysOf(state, action)).flatMap((key) => (key && shared.get(key)?.effectIds) || []);
}
