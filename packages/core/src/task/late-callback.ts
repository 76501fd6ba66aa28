import { BY_RIENDA, type TaskSpec, type TraceContext } from "@rienda/protocol";
import { DEFAULT_BUDGET } from "../budget.ts";
import { stemmingFrom, subjectOfRecord } from "../call/subject.ts";
import { adopterId } from "../ids.ts";
import type { EffectRecord } from "./records.ts";

/**
 * An effect outlives its task, but only a task's journal can change it. So when a callback contradicts such an effect, a
 * new task in the same tree adopts the effect. That task makes no call, and stays until the conflict is settled.
 */
export function adopterOf(effect: EffectRecord, trace: TraceContext): TaskSpec {
  const { id: effectId, tool, taskId, owner, agent, stem, steeredBy } = effect;
  return {
    id: adopterId(effectId),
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
