import type { Assignment, JsonObject, Judgement } from "@rienda/protocol";
import type { Approval } from "./approval.ts";
import type { Question } from "./question.ts";

/** Work that a service owes a task. `seq` is the event that made it owed; a job with another `seq` is stale. */
export interface OwedWork {
  seq: number;
  notBefore: number;
}

/** The effect that holds a call's key. `until` is when it lets go by itself, if it does. */
export interface Blocker {
  effectId: string;
  inDoubt: boolean;
  until?: number;
}

export type OpenCallback = { id: string; forMs: number };

/** What a call keeps from one phase to the next. */
export interface CallBase {
  id: string;
  tool: string;
  /** The model's arguments, or a reviewer's edit of them. */
  args: JsonObject;
  pool: string;
  /** Of the latest job that was owed to it. */
  seq: number;
  /** Tries that lost their worker or runner, and tries in which the tool threw a retryable error. */
  losses: number;
  errors: number;
  /** The latest of each. */
  judgement: Judgement | null;
  approval: Approval | null;
  /** Those before `approval`, if people were asked more than once. They are kept to be given the call's outcome. */
  earlierApprovals?: Approval[];
  /** Policy alone may no longer run it; see `underReview`. */
  needsVote?: true;
  /** The fingerprints that it had before each edit, which a rejection refuses too. */
  formerFingerprints?: string[];
  /** It has taken its share of the limits. An effect takes it anew with each claim. */
  hasReserved?: true;
  /** The callback that its latest run may hand out. */
  callback?: OpenCallback;
}

/** What a call is waiting for, with all that must be there for that wait to end. */
export type Phase =
  /** Its pool owes it a verdict or a run. */
  | ({ phase: "ready" } & OwedWork)
  /** It waits for its tool to load. */
  | ({ phase: "stalled" } & OwedWork)
  /** Its verdict is to ask, and the approval service owes it an approval. */
  | ({ phase: "gated"; judgement: Judgement } & OwedWork)
  /** It waits for people to decide. */
  | { phase: "parked"; judgement: Judgement; approval: Approval }
  /** It is the agent's question, and waits for a person's answer. */
  | { phase: "questioning"; question: Question }
  /** It waits for the effect that holds its key. */
  | { phase: "watching"; judgement: Judgement; blocker: Blocker }
  /** It would be claimed but for this pause. */
  | { phase: "paused"; pause: PausedBy }
  /** Its own effect is running or in doubt. */
  | { phase: "claimed" }
  /** Its tool has started the work, and it waits for the callback. */
  | { phase: "awaiting"; callback: OpenCallback; until: number }
  /** A sub-agent works on it. */
  | { phase: "delegated"; assignment: Assignment; since: number }
  /** It waits for the task to be resumed. */
  | { phase: "deferred" };

export type CallPhase = Phase["phase"];

/** A call without an observation yet. */
export type Call = CallBase & Phase;

export type CallIn<Name extends CallPhase> = Extract<Call, { phase: Name }>;

/** The call in its next phase, with nothing left of what only the last one had. */
export function inPhase(call: Call, next: Phase): Call {
  const { notBefore: _n, question: _q, blocker: _b, pause: _p, until: _u, ...base }: CallBase & PhaseFields = call;
  return { ...base, ...next };
}

type PhaseFields = { notBefore?: number; question?: Question; blocker?: Blocker; pause?: PausedBy; until?: number };

type PausedBy = { id: string; since: number };

export function questionOf(call: Call): Question | undefined {
  return call.phase === "questioning" ? call.question : undefined;
}
