import { BY_RIENDA, type TaskSpec, type TraceContext } from "@rienda/protocol";
import { DEFAULT_BUDGET } from "../budget.ts";
import { stemmingFrom, subjectOfRecord } from "../call/subject.ts";
import { childId } from "../ids.ts";
import { type Effect, unsettledConflicts } from "./effect.ts";
import type { EffectRecord } from "./records.ts";

/** The id is derived, so callbacks that race make one task. Once its conflicts are settled, the next gets a new task. */
export function adopterIdOf(effect: Pick<Effect, "id" | "conflicts">): string {
  return childId(effect.id, `adopter ${effect.conflicts.length - unsettledConflicts(effect).length}`);
}

/**
 * An effect outlives its task, but only a task's journal can change it. So when a callback contradicts such an effect, a
 * new task in the same tree adopts the effect. That task makes no call, and stays until the conflict is settled.
 */
export function adopterOf(effect: EffectRecord, trace: TraceContext): TaskSpec {
  const { id: effectId, tool, taskId, owner, agent, stem, steeredBy } = effect;
  return {
    id: adopterIdOf(effect),
    owner: BY_RIENDA,
    agent: null,
    input: { tool, effectId },
    adopts: { effectId, taskId, owner, agent, ...(stem && { stem }) },
    ...stemmingFrom(subjectOfRecord(effect)),
    ...(steeredBy && { steeredBy }),
    seed: null,
    threadId: null,
    memoryScope: null,
    idempotency: null,
    trace,
    budget: DEFAULT_BUDGET,
    expectCalls: [],
  };
}
