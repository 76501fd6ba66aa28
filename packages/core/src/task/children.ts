import type {
  ChildStatus,
  Dimension,
  EventOf,
  EventType,
  EventView,
  FailedEffect,
  Json,
  Observed,
  TaskSpec,
  Usage,
} from "@rienda/protocol";
import { conductOf } from "@rienda/protocol";
import { addedUsage, roundMoney } from "../budget.ts";
import { inheritedScope, stemmingFrom, subjectOf } from "../call/subject.ts";
import { spanIdOf } from "../trace.ts";
import type { Key } from "./shared.ts";
import type { Child, TaskState } from "./state.ts";
import { activeMs, beganAt, usageOf } from "./state.ts";

// A parent and its child never write to each other's journal. They share two keys, which each reads as a condition of
// its commits and watches: the parent writes the child's `Lead`, and the child writes its `Progress`.

/** How deep sub-agents may nest, counting the top task as level 1. */
export const MAX_LEVELS = 4;
export const MAX_DESCENDANTS = 100;

/** What a parent wants of its child, and who has steered the parent. */
export interface Lead {
  order: "work" | "cancel" | "abort";
  steeredBy?: string[];
}

/** What a child tells its parent about its own state. */
export type Progress = ChildStatus & {
  steeredBy?: string[];
  ending?: { observed: Observed; head: string; rejected: string[]; marks?: string[]; failedEffects?: FailedEffect[] };
};

export function leadKey(childId: string): Key<Lead> {
  return `lead-${childId}`;
}

export function progressKey(childId: string): Key<Progress> {
  return `report-${childId}`;
}

/** What a task's children have spent since they reported their ends, until the task has added it to its own usage. */
export function lateUsageKey(parentId: string): Key<{ usage: Usage; expiresAt: number }> {
  return `late-${parentId}`;
}

/** The lead keys of a task and of its ancestors. The task may work only while all of them say "work". */
export function leadsOf({ id, heritage }: Pick<TaskSpec, "id" | "heritage">): Key<Lead>[] {
  return heritage ? [...heritage.ancestors.slice(1), id].map(leadKey) : [];
}

/** What the task may still use itself: its budget, less what is used and what is reserved for its children. */
export function unreserved(state: TaskState, dimension: Exclude<Dimension, "seconds">): number {
  const cap = state.budget[dimension];
  if (cap === null) return Number.POSITIVE_INFINITY;
  const reserved = (state.children ?? []).reduce(
    (sum, { budget, report }) => sum + Math.max(0, (budget[dimension] ?? 0) - (report?.usage[dimension] ?? 0)),
    0,
  );
  return Math.max(0, roundMoney(cap - usageOf(state, state.changedAt)[dimension] - reserved));
}

export function descendantsLeft({ heritage, usedBelow, children = [] }: TaskState): number {
  const reserved = children.reduce((sum, child) => sum + child.descendants - (child.report?.descendants ?? 0), 0);
  return (heritage?.descendants ?? MAX_DESCENDANTS) - (usedBelow?.descendants ?? 0) - reserved;
}

export function childSpecOf(parent: TaskState, child: Child, input: Json): TaskSpec {
  const { seed, team, trace, rejected, mayReplay } = parent;
  const subject = subjectOf(parent);
  const { id, agent, budget, expectCalls, descendants } = child;
  const ancestors = [...(parent.heritage?.ancestors ?? []), parent.id];
  const since = beganAt(parent);
  return {
    id,
    agent,
    input,
    seed,
    budget,
    expectCalls,
    owner: subject.owner,
    ...stemmingFrom(subject, agent.name),
    ...inheritedScope(subject),
    threadId: null,
    idempotency: null,
    parentId: parent.id,
    heritage: { ancestors, since, descendants, rejected },
    ...(team && { team }),
    ...(mayReplay && { mayReplay }),
    ...conductOf(child),
    trace: { ...trace, spanId: spanIdOf(parent, id), parentSpanId: spanIdOf(parent, child.toolCallId) },
  };
}

export type ChildEvent = EventOf<Extract<EventType, `child.${string}`>>;

export const NO_USAGE: Usage = {
  ...{ steps: 0, toolCalls: 0, approvals: 0, tokens: 0, inputTokens: 0, outputTokens: 0 },
  ...{ costUsd: 0, seconds: 0, estimated: false },
};

export function evolveChildren(state: TaskState, event: ChildEvent): TaskState {
  const at = Date.parse(event.at);
  const { children = [], usedBelow = { usage: NO_USAGE, descendants: 0 } } = state;
  if (event.type === "child.spent")
    return { ...state, usedBelow: { ...usedBelow, usage: addedUsage(usedBelow.usage, event.data.usage) } };
  if (event.type === "child.started") {
    const { taskId: id, ...given } = event.data;
    const child = {
      id,
      ...given,
      started: { seq: event.seq, notBefore: at },
      spentMs: activeMs(state, at),
      report: null,
    };
    const counted = { ...usedBelow, descendants: usedBelow.descendants + 1 };
    return { ...state, children: [...children, child], usedBelow: counted };
  }

  const child = children.find(({ id }) => id === event.data.taskId);
  if (!child) throw new Error(`Event ${event.seq} (${event.type}) is about ${event.data.taskId}, which is not open.`);
  const { children: _children, ...childless } = state;
  const others = children.filter((other) => other !== child);
  const without = others.length > 0 ? { ...state, children: others } : childless;
  const changed = (change: Partial<Child>): TaskState => ({
    ...state,
    children: children.map((other) => (other === child ? { ...child, ...change } : other)),
  });
  if (event.type === "child.stopped")
    return event.data.isUnborn ? without : changed({ stopped: event.data.abort ? "abort" : "cancel" });

  const { taskId: _id, head: _head, rejected = [], marks, failedEffects, ...report } = event.data;
  // Children work side by side, so the parent has spent as much time as the slowest of them, not their sum.
  const lackingMs = Math.max(0, child.spentMs + report.usage.seconds * 1000 - activeMs(state, at));
  return {
    ...(report.hasEnded ? without : changed({ report })),
    activeMs: state.activeMs + Math.round(lackingMs),
    rejected: [...new Set([...state.rejected, ...rejected])],
    ...(marks && { marks: [...(state.marks ?? []), ...marks] }),
    ...(failedEffects && { failedEffects: [...(state.failedEffects ?? []), ...failedEffects] }),
    usedBelow: {
      usage: addedUsage(addedUsage(usedBelow.usage, report.usage), child.report?.usage ?? NO_USAGE, -1),
      descendants: usedBelow.descendants + report.descendants - (child.report?.descendants ?? 0),
    },
  };
}

/** The ids of the children that a journal started, in order. A child that was stopped early may not exist. */
export function childrenIn(events: readonly EventView[]): string[] {
  return events.flatMap((event) => (event.type === "child.started" ? event.data.taskId : []));
}

/** The parent and children that must be woken because these shared keys have changed. */
export function relativesTold(
  { id, parentId, children = [] }: TaskState,
  changed: ReadonlyMap<string, unknown>,
): string[] {
  const born = children.filter((child) => child.stopped || child.report);
  const told = born.filter((child) => changed.has(leadKey(child.id))).map((child) => child.id);
  return parentId && (changed.has(progressKey(id)) || changed.has(lateUsageKey(parentId))) ? [parentId, ...told] : told;
}
