import type { Budget, ClaimTerms, JsonObject, RunOutcome, Vote } from "@rienda/protocol";
import {
  type Call,
  type Command,
  type CommandOf,
  callId,
  decide,
  doubtIdOf,
  type Effect,
  effectId,
  findCall,
  findEffect,
  type Reply,
  type SharedValue,
  type TaskState,
} from "../src/index.ts";
import { completeStep, intent, type Judged, judgement, START, taskSpec, terms, vote } from "./builders.ts";
import { summarise } from "./summary.ts";

// Given, when and then over `decide` alone. Nothing here conflicts, fails or is tried again: that is the engine's part.

/** Two tasks, a ledger and a clock. A move acts on the first call of the first task unless it is told otherwise. */
interface Stage {
  now: number;
  /** When a worker took the job; `undefined` while none has. By default every job is taken at once. */
  takenAt: number | undefined;
  tasks: Map<string, TaskState>;
  sharedKeys: Map<string, SharedValue | null>;
  effects: Map<string, Effect>;
  commands: { name: string; command: Command }[];
}

interface Focus {
  name: string;
  position: number;
}

/** Returns what was decided: the events in short, and the refusal if there was one. */
export type Move = (stage: Stage, focus: Focus) => string[];

/** `events` is everything that the story's last move decides. */
export interface Row {
  rule: string;
  story: Move[];
  events: string[];
}

export function play(story: Move[]): { events: string[]; state: TaskState | undefined; now: number; ledger: Effect[] } {
  const stage: Stage = {
    now: START,
    takenAt: 0,
    tasks: new Map(),
    sharedKeys: new Map(),
    effects: new Map(),
    commands: [],
  };
  const events = inTurn(...story)(stage, { name: "a", position: 0 });
  return { events, state: stage.tasks.get("a"), now: stage.now, ledger: [...stage.effects.values()] };
}

export function inTurn(...moves: Move[]): Move {
  return (stage, focus) => moves.map((move) => move(stage, focus)).at(-1) ?? [];
}

export function inOtherTask(...moves: Move[]): Move {
  return (stage) => inTurn(...moves)(stage, { name: "b", position: 0 });
}

export function onSecondCall(...moves: Move[]): Move {
  return (stage, { name }) => inTurn(...moves)(stage, { name, position: 1 });
}

function execute(stage: Stage, name: string, command: Command, lostWorkers?: string[]): string[] {
  const before = stage.tasks.get(name);
  const keys = { get: (key: string) => stage.sharedKeys.get(key) ?? null };
  const plan = decide(before, [{ command, takenAt: stage.takenAt }], { now: stage.now, keys, lostWorkers });
  const [{ events, refusal }] = plan.replies as [Reply];
  stage.tasks.set(name, plan.after);
  stage.commands.push({ name, command });
  for (const [key, holder] of plan.changedKeys) stage.sharedKeys.set(key, holder);
  for (const { effect } of plan.transitions) if (effect) stage.effects.set(effect.id, effect);
  return [...events.map(summarise), ...(refusal ? [`refused: ${refusal.code}`] : [])];
}

interface Scene {
  state: TaskState;
  now: number;
  toolCallId: string;
  call: Call | undefined;
  owed: { toolCallId: string; seq: number };
}

function give(commandFor: (scene: Scene) => Command): Move {
  return (stage, { name, position }) => {
    const state = stage.tasks.get(name);
    if (!state) throw new Error("A story must begin with a task.");
    const toolCallId = callId(state.id, state.usage.steps, position);
    const call = findCall(state, toolCallId);
    const owed = { toolCallId, seq: call?.seq ?? 0 };
    return execute(stage, name, commandFor({ state, now: stage.now, toolCallId, call, owed }));
  };
}

export const ARGS = { order: 1 };

export function created(budget: Partial<Budget> = {}): Move {
  return (stage, { name }) => execute(stage, name, { type: "create", spec: taskSpec(name, budget) });
}

/** The model asks for a refund with each of these arguments. With none, it answers. */
export function modelAsks(...calls: JsonObject[]): Move {
  return give(({ state }) => {
    const idOf = (position: number): string => callId(state.id, state.usage.steps + 1, position);
    const intents = calls.map((args, position) => intent(idOf(position), "refund", args));
    return completeStep(state.turn?.seq ?? 0, intents);
  });
}

/** A new task whose model has asked for one call. */
export const called: Move = inTurn(created(), modelAsks(ARGS));

/** The token of try 1 is `try1`, and so on. */
function nextTerms({ state, toolCallId }: Scene, more: Partial<ClaimTerms> = {}): ClaimTerms {
  return terms(`try${(findEffect(state, effectId(toolCallId))?.tries ?? 0) + 1}`, more);
}

export function judged(how: Judged = {}, more: Partial<ClaimTerms> = {}): Move {
  return give((scene) => ({ type: "judge", ...scene.owed, judgement: judgement(how), terms: nextTerms(scene, more) }));
}

/** Another try of an idempotent effect. */
export function rejudged(how: Judged = {}): Move {
  return judged({ effect: "idempotent", ...how });
}

export const returned: RunOutcome = { kind: "returned", value: "paid" };
export const timedOut: RunOutcome = { kind: "timed_out", message: "Too slow." };
export const exited: RunOutcome = { kind: "exited", message: "The runner exited." };
export const notStarted: RunOutcome = { kind: "not_started", message: "Past the deadline." };
export const threw: RunOutcome = { kind: "threw", message: "Boom.", harmless: false, retryable: false };
export const threwToolError: RunOutcome = { ...threw, harmless: true };
export const threwFromServer: RunOutcome = { ...threw, fromServer: true };
export const threwRetryableToolError: RunOutcome = { ...threw, harmless: true, retryable: true };
export const threwRetryable: RunOutcome = { ...threw, retryable: true };

export function read(outcome: RunOutcome): Move {
  const judgedAs = judgement({ effect: "read" });
  return give(({ owed }) => ({ type: "reportRead", ...owed, judgement: judgedAs, outcome, durationMs: 1 }));
}

export function reported(outcome: RunOutcome, attempt = 1): Move {
  const report = { token: `try${attempt}`, outcome, durationMs: 1 };
  return give(({ toolCallId }) => ({ type: "reportEffect", effectId: effectId(toolCallId), ...report }));
}

/** `reconcile` answers now, having been asked `tookMs` ago. */
export function reconciled(outcome: CommandOf<"reportCheck">["outcome"], tookMs = 0): Move {
  return give(({ state, toolCallId, now }) => {
    const id = effectId(toolCallId);
    const seq = findEffect(state, id)?.doubt?.check?.seq ?? 0;
    return { type: "reportCheck", effectId: id, seq, startedAt: now - tookMs, outcome, result: "found", note: null };
  });
}

/** The person names the try that is in doubt now, unless `namesTry` is false. */
export function resolved(outcome: CommandOf<"resolve">["outcome"], { retry = true, namesTry = true } = {}): Move {
  const finding = { outcome, retry, result: "found", by: "root", note: null };
  return give(({ state, toolCallId }) => {
    const effect = findEffect(state, effectId(toolCallId));
    const doubtId = effect && namesTry ? doubtIdOf(effect) : null;
    return { type: "resolve", effectId: effectId(toolCallId), doubtId, ...finding };
  });
}

export function voted(by: string, more: Partial<Vote> = {}): Move {
  return give(({ call }) => ({ type: "vote", approvalId: call?.approval?.id ?? "apr_gone", vote: vote(by, more) }));
}

export function edited(by: string, args: JsonObject, more: Partial<Vote> = {}): Move {
  const change = { editor: vote(by, more), args, note: null };
  return give(({ call }) => ({ type: "edit", approvalId: call?.approval?.id ?? "apr_gone", ...change }));
}

export function workerLost(worker: string): Move {
  return (stage, { name }) => execute(stage, name, { type: "tick" }, [worker]);
}

export function resumed(budget: Partial<Budget> = {}): Move {
  return give(() => ({ type: "resume", by: "shop", budget }));
}

export const parked: Move = give(({ owed }) => ({ type: "park", ...owed }));
export const stalled: Move = give(({ owed }) => ({ type: "stall", ...owed }));
export const unstalled: Move = give(({ owed }) => ({ type: "unstall", ...owed }));
export const redelivered: Move = give(({ owed }) => ({ type: "redeliver", ...owed }));
export const cancelled: Move = give(() => ({ type: "cancel", by: "shop" }));
export const swept: Move = give(() => ({ type: "tick" }));

/** Time passes, and no sweeper notices. */
export function waited(ms: number): Move {
  return (stage) => {
    stage.now += ms;
    return [];
  };
}

/** The task's job lies in its queue, until it is `taken`. */
export const backlogged: Move = (stage) => {
  stage.takenAt = undefined;
  return [];
};

export const taken: Move = (stage) => {
  stage.takenAt = stage.now;
  return [];
};

export function sweptAfter(ms: number): Move {
  return inTurn(waited(ms), swept);
}

/** The latest command of this type arrives once more. */
export function again(type: Command["type"]): Move {
  return (stage) => {
    const earlier = stage.commands.findLast(({ command }) => command.type === type);
    if (!earlier) throw new Error(`There was no ${type} to repeat.`);
    return execute(stage, earlier.name, earlier.command);
  };
}

export function times(count: number, ...moves: Move[]): Move {
  return inTurn(...Array.from({ length: count }, () => inTurn(...moves)));
}
