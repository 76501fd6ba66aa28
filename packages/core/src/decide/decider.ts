import type { RunOutcome } from "@rienda/protocol";
import {
  chainHash,
  digest,
  type EventData,
  type EventType,
  iso,
  type Notice,
  type Observed,
  type TaskEvent,
} from "@rienda/protocol";
import { subjectOf } from "../call/subject.ts";
import { type Controls, NO_CONTROLS } from "../controls.ts";
import type { CallIn, CallPhase } from "../task/call.ts";
import { mayHoldCopy } from "../task/copies.ts";
import { evolve } from "../task/evolve.ts";
import { effectAfter } from "../task/evolve-effect.ts";
import { listGuardedEffect } from "../task/guarded-repeats.ts";
import { ledgerKey, scopeOf, updateDispute, updateHolder } from "../task/ledger.ts";
import { reserve } from "../task/limits.ts";
import { shareMarks } from "../task/repeats.ts";
import type { Known, Shared } from "../task/shared.ts";
import { listSpelling } from "../task/spellings.ts";
import { activeMs, effectOfCall, findCall, findEffect, isWaitingInLine, type TaskState } from "../task/state.ts";
import { unlistSuspects } from "../task/suspects.ts";

/** Everything outside a task that a decision may rely on. */
export interface World extends Known {
  now: number;
  /** A random text, from which the salts of events are made. It is never stored. */
  randomness: string;
  /** The ended tasks of the thread. Given only once this task is first in the thread's line. */
  earlier?: string[] | undefined;
  /** Whoever steered those tasks. */
  earlierSteerers?: string[] | undefined;
  controls?: Controls;
  /** The quota's line in which the task waited. Given once the task has a place there, or no longer needs one. */
  admittedTo?: string | undefined;
  /** The workers that have a claim in this task and are known to be gone. */
  lostWorkers?: readonly string[] | undefined;
}

/** Collects the events of one command. Each is folded in at once, so that later rules see what earlier ones did. */
export class Decider {
  readonly now: number;
  readonly lostWorkers: readonly string[];
  readonly events: TaskEvent[] = [];
  /** The state after each of those events. */
  readonly states: TaskState[] = [];
  readonly shared: Shared;
  readonly controls: Controls;
  readonly admittedTo: string | undefined;
  /** Whether the task's time budget was stopped before this command, or at any point during it. */
  wasIdle: boolean;
  readonly #randomness: string;
  #state: TaskState | undefined;
  /** Queue time that is not journalled yet. It is not worth a commit alone, so it goes with the first event. */
  #waitedMs: number;

  constructor(state: TaskState | undefined, world: World, shared: Shared, waitedMs: number) {
    const { now, lostWorkers = [], controls = NO_CONTROLS } = world;
    this.lostWorkers = lostWorkers;
    this.controls = controls;
    this.admittedTo = world.admittedTo;
    this.wasIdle = !state || state.activeSince === null;
    this.#waitedMs = waitedMs;
    this.#randomness = world.randomness;
    this.#state = state;
    this.now = now;
    this.shared = shared;
  }

  get exists(): boolean {
    return this.#state !== undefined;
  }

  get state(): TaskState {
    if (!this.#state) throw new Error("A command other than create was given for a task that does not exist.");
    return this.#state;
  }

  /** How much of the time budget has been used. */
  get spentMs(): number {
    return activeMs(this.state, this.now) - this.#waitedMs;
  }

  emit<Type extends EventType>(type: Type, data: EventData[Type]): void {
    const ms = this.#waitedMs;
    this.#waitedMs = 0;
    if (ms > 0) this.emit("task.waited", { ms });
    const at = this.events[0]?.at ?? iso(this.now);
    const event = { seq: (this.#state?.seq ?? 0) + 1, type, at, data, hash: "" } as TaskEvent;
    if (this.#state && mayHoldCopy(this.#state, event))
      Object.assign(event, { data: { ...data, salt: digest([this.#randomness, event.seq]) } });
    event.hash = chainHash(this.#state?.head ?? "", event);
    const before = this.#state;
    this.#state = evolve(before, event);
    if (before) this.#share(before, event);
    this.wasIdle ||= this.#state.activeSince === null;
    this.events.push(event);
    this.states.push(this.#state);
  }

  /** Updates the shared keys and limits that this event affects. */
  #share(before: TaskState, event: TaskEvent): void {
    const { shared, state } = this;
    const effect =
      event.type === "call.paused" ? effectOfCall(before, event.data.toolCallId) : effectAfter(before, event);
    if (effect) updateDispute(shared, effect);
    // An effect that stays done must not take its key again, which may have been freed since.
    const staysDone = effect?.status === "done" && (findEffect(before, effect.id)?.status ?? "done") === "done";
    if (effect && !staysDone) {
      const isBetweenTries = effect.status === "running" && effect.deadline === null;
      const mustWait = isWaitingInLine(state) || findCall(state, effect.toolCallId)?.phase === "paused";
      updateHolder(shared, effect, subjectOf(state).owner, isBetweenTries && mustWait);
      if (this.controls.historyLostAt > 0) unlistSuspects(shared, effect);
    }
    if (event.type === "limit.reserved") for (const charge of event.data.charges) reserve(shared, charge);
    if (event.type === "key.freed") shared.set(ledgerKey(scopeOf(event.data), event.data.key), null);
    const keyed = event.type === "key.freed" ? event.data : effect;
    if (keyed && keyed.key !== null) listSpelling(shared, { tool: scopeOf(keyed), key: keyed.key });
    shareMarks(shared, before, state, effect);
    if (effect) listGuardedEffect(shared, state, effect, findEffect(before, effect.id));
  }

  /** The call, if the job with this `seq` is still owed to it. Jobs can arrive twice or late, and those get nothing. */
  owedCall<Name extends CallPhase>(
    { toolCallId, seq }: { toolCallId: string; seq: number },
    ...phases: readonly Name[]
  ): CallIn<Name> | undefined {
    const call = findCall(this.state, toolCallId);
    if (call?.seq !== seq || (call.phase !== "gated" && isWaitingInLine(this.state))) return undefined;
    return phases.includes(call.phase as Name) ? (call as CallIn<Name>) : undefined;
  }

  /** Ends a call, if it is still open. This is the only place that does, so no call gets two observations. */
  observe(toolCallId: string, observed: Observed, durationMs?: number): void {
    const call = findCall(this.state, toolCallId);
    if (!call) return;
    this.cancelApproval(toolCallId, "The call ended without it.");
    if (call.phase === "questioning" && call.question.status === "pending")
      this.emit("question.cancelled", { questionId: call.question.id, toolCallId });
    const timing = durationMs === undefined ? {} : { durationMs };
    this.emit("call.observed", { toolCallId, tool: call.tool, ...observed, ...timing });
  }

  keepImages(toolCallId: string, outcome: RunOutcome): void {
    if (outcome.kind === "returned" && outcome.images)
      this.emit("images.returned", { toolCallId, images: outcome.images });
  }

  /** A task keeps one warning of each code, so that its state stays small however often the cause recurs. */
  warn(warning: Notice): void {
    if (!this.state.warnings.some(({ code }) => code === warning.code)) this.emit("task.warning", warning);
  }

  /** Only a pending approval is cancelled. One that people have decided keeps their decision. */
  cancelApproval(toolCallId: string, reason: string): void {
    const approval = findCall(this.state, toolCallId)?.approval;
    if (approval?.status === "pending")
      this.emit("approval.cancelled", { approvalId: approval.id, toolCallId, reason });
  }
}
