import type {
  Answer,
  Briefing,
  Budget,
  ClaimTerms,
  EventData,
  Failure,
  Intent,
  Json,
  JsonObject,
  Judgement,
  Notice,
  Outcome,
  Person,
  RunOutcome,
  Sealed,
  Step,
  TaskSpec,
  Vote,
} from "@rienda/protocol";
import type { Effect } from "./effect.ts";
import type { KeyFamily } from "./key-families.ts";

export type Ending = { answer: Answer } | { error: Notice };

/** `seq` is that of the job being worked on. A command whose job is no longer owed decides nothing. */
type ForTurn = { seq: number };
type ForCall = { toolCallId: string; seq: number };

export type CallbackOutcome = Extract<RunOutcome, { kind: "returned" }> | { kind: "refused"; message: string };

interface CommandData {
  /** A task with no agent is one direct call. */
  create: { spec: TaskSpec; intent?: Intent | undefined };
  /** `original` is the task to undo, as it was when the intents were planned. */
  openUndos: { intents: Intent[]; original: { id: string; resumes: number; readAt: number } };
  noteUndo: { seq: number; started: EventData["undo.started"] };
  cancel: { by: string; abort?: boolean | undefined };
  resume: { by: string; budget: Partial<Budget> };
  message: Omit<EventData["message.received"], "id">;
  askAgain: { by: string };
  skip: EventData["trigger.skipped"];
  /**
   * `body` is a digest of what was sent. If the callback has been used before, `settled` has its effect as it was
   * stored when the task's journal ended at `readAt`.
   */
  callBack: {
    callbackId: string;
    body: string;
    outcome: CallbackOutcome;
    settled?: { effect: Effect; readAt: number };
  };
  /** Asks for nothing itself. The task applies its timers and checks all of its waits. */
  tick: unknown;

  start: ForTurn;
  completeStep: ForTurn & { step: Step; intents: Intent[]; warnings: Notice[]; ending?: Ending };
  failModel: ForTurn & { failure: EventData["model.failed"]; warning?: Notice; error?: Notice };
  compact: ForTurn & { compaction: EventData["context.compacted"] };
  end: ForTurn & { ending: Ending };

  refuseCall: ForCall & { failure: Failure };
  /** If its `briefing` or `provenance` is "owed", a call that would be parked gets that as `Work`, and is judged again. */
  judge: ForCall & {
    judgement: Judgement;
    terms: ClaimTerms;
    keyFamily?: KeyFamily | undefined;
    /** From `callbackLockOf`, if the tool has a callback. */
    callbackLock?: string;
    briefing?: Briefing | "owed";
    provenance?: "owed";
  };
  reportRead: ForCall & { judgement: Judgement; outcome: RunOutcome; durationMs: number };
  /** The job's last worker fell silent. */
  redeliver: ForCall;
  /** The runner was lost before the tool could start. */
  loseRunner: ForCall & { reason: string };
  /** `stall` says that the call's tool failed to load, and `unstall` that it loads again. */
  stall: ForCall;
  unstall: ForCall;

  park: ForCall;
  /** Brings the task's parked calls under the policy in force. */
  reconsider: unknown;
  /** `revision` is the one that the person saw, so that they never approve an edit unseen. */
  /** With `isExact`, a rejection too counts only at `revision`. */
  vote: {
    approvalId: string;
    vote: Vote;
    revision?: number | undefined;
    isExact?: boolean | undefined;
    grantForMs?: number | undefined;
  };
  edit: { approvalId: string; editor: Person; args: JsonObject; note: string | null; revision?: number | undefined };
  answer: { questionId: string; answer: string; by: string };

  reportEffect: { effectId: string; token: string; outcome: RunOutcome; durationMs: number };
  reportCheck: {
    effectId: string;
    seq: number;
    /** The store's time from before `reconcile` was called. */
    startedAt: number;
    outcome: Outcome | "unknown";
    result: Json;
    sealed?: Sealed;
    note: string | null;
  };
  /** `doubtId` names the try that the person checked, so that a stale answer cannot settle a later doubt. */
  resolve: {
    effectId: string;
    doubtId: string | null;
    outcome: Outcome;
    result: Json;
    retry: boolean;
    by: string;
    note: string | null;
  };
}

export type CommandOf<Type extends keyof CommandData> = { [T in Type]: { type: T } & CommandData[T] }[Type];
export type Command = CommandOf<keyof CommandData>;

/** Why a person's command was not carried out. */
export interface Refusal {
  code:
    | "task_finished"
    | "not_resumable"
    | "not_undoable"
    | "approval_settled"
    | "approval_changed"
    | "question_settled"
    | "forbidden"
    | "not_eligible"
    | "not_editable"
    | "effect_settled"
    | "invalid_request"
    | "invalid_value"
    | "callback_settled"
    | "no_agent"
    | "idempotency_conflict"
    | "too_many_messages";
  message: string;
  remedy: string;
}
