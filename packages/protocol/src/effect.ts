import type { Attachment } from "./attachment.ts";
import type { Json, JsonObject } from "./json.ts";
import type { EffectClass } from "./tool.ts";
import type { Charge, Need, Sealed } from "./verdict.ts";

export const EFFECT_STATUSES = ["running", "done", "failed", "in_doubt"] as const;

export type EffectStatus = (typeof EFFECT_STATUSES)[number];

export type Outcome = "happened" | "did_not_happen";

/** How one try of a tool ended, as far as its worker can tell. */
export type RunOutcome =
  /** `flaw` says how the value breaks the tool's outputSchema. `images` were in it, and are stored as files. */
  | { kind: "returned"; value: Json; flaw?: string | undefined; images?: Attachment[]; sealed?: Sealed }
  /** `harmless`: the error is a ToolError, the tool's word that nothing happened. `fromServer`: an MCP server sent it. */
  | { kind: "threw"; message: string; harmless: boolean; retryable: boolean; fromServer?: true }
  /** The tool may still be running; another outcome can follow. */
  | { kind: "timed_out"; message: string }
  /** The runner is known to be gone, and gave no result. */
  | { kind: "exited"; message: string }
  | { kind: "not_started"; message: string };

export interface ClaimTerms {
  /** Random, and known to one attempt only. */
  token: string;
  timeoutMs: number;
  leaseMs: number;
  keyTtlMs: number | null;
  reconcilable: boolean;
  /** The worker that runs this try, so that its loss is noticed long before a distant deadline. */
  worker?: string;
  /** Of the tool's code that runs this try. */
  codeHash?: string;
}

/** Whether an effect happened, with what it returned or why it did not. */
export type Proof = { outcome: Outcome; result: Json; sealed?: Sealed | undefined };

export interface Seals {
  sealedFacts?: Sealed | undefined;
  sealedResult?: Sealed | undefined;
}

/** A vote that let an effect run. It is stored as the API and the SQL view give it. */
export type EffectVote = {
  by: string;
  via: string;
  credential: string | null;
  decision: "approve";
  note: string | null;
  at: string;
  /** The vote also set the arguments, which the effect itself holds. */
  edited?: true;
};

/** What an effect copies from its task's journal, so that an auditor still has it after the task is deleted. */
export interface Evidence {
  /** What the tool was given for the outside service. `null` for the freeing of a key, which runs no tool. */
  idempotencyKey: string | null;
  /** Of the policy that judged the latest try. */
  policyVersion: string;
  /** `null` if no agent proposed the call. */
  agentVersion: string | null;
  votes: EffectVote[];
  /** The grant whose votes let it run. If several did, the first. */
  grantId?: string;
}

/**
 * What the ledger says of an effect, apart from the tries that are still open. It has no `Evidence` if its task was
 * deleted under format 1 or 2.
 */
export interface EffectEntry extends Seals, Partial<Evidence> {
  tool: string;
  args: JsonObject;
  /** What the tool received, if its schema made something else of `args`. */
  effectiveArgs?: Json | undefined;
  facts: Json;
  key: string | null;
  /** The scope in which it holds that key, if that is not its tool's name. */
  keyScope?: string;
  /** Its share of the limits, which it gives back only if nothing happened. */
  charges?: Charge[];
  /** What people had to meet for it to run, which an undo of it needs too. */
  needs?: Need[];
  /** The effect that it takes back. */
  undoes?: string;
  class: EffectClass;
  contract: string;
  pool: string;
  status: EffectStatus;
  approvedBy: string;
  result: Json;
  createdAt: number;
  settledAt: number | null;
  tries: number;
  /** The terms of the latest try. */
  terms: ClaimTerms;
  resolution: { outcome: Outcome; by: string; note: string | null; at: number } | null;
  /** Each late word that contradicted how it had been settled. */
  conflicts: (Proof & { at: number; settledAt?: number })[];
}

/** The effect that a task is to take back, as it was when that was asked for. */
export interface Undoing
  extends Pick<EffectEntry, "tool" | "key" | "keyScope" | "effectiveArgs" | "facts" | "result">,
    Seals {
  effectId: string;
  agent: string | null;
  needs: Need[];
  note: string | null;
  releaseKey: boolean;
  /** It was reversed outside Rienda. No undo runs, and the task only frees its key. */
  byHand?: true;
  /** When the effect began. A store that has lost history since may have lost an undo of it. */
  doneAt?: number;
}

/** What a task takes back that undoes all of another task's effects. */
export interface TaskUndoing {
  taskId: string;
  note: string | null;
  /** Newest first, one for each call. `agents` are those of the effect's own task, from the top of its tree down. */
  effects: { effectId: string; tool: string; agents: string[] }[];
  /** The done effects whose tool has no undo. They stay in place. */
  notUndoable: { effectId: string; tool: string }[];
}

/** An effect that failed. A later call makes it good by succeeding with the same `fingerprint`. */
export type FailedEffect = { effectId: string; tool: string; fingerprint: string };
