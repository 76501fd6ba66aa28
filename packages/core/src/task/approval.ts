import type {
  ApprovalStatus,
  Changes,
  EffectClass,
  Json,
  JsonObject,
  Judgement,
  Need,
  Observed,
  Origins,
  Vote,
} from "@rienda/protocol";
import type { LookedUp } from "../facts.ts";

export interface Edit {
  by: string;
  note: string | null;
  args: JsonObject;
  at: number;
}

interface Arguments {
  args: JsonObject;
  /** What the tool will receive, if its schema makes something else of `args`. */
  effectiveArgs?: Json | undefined;
}

/** `facts` are the ones that people were last shown. */
export interface Approval extends Arguments, LookedUp, Changes {
  id: string;
  toolCallId: string;
  tool: string;
  effect: EffectClass;
  contract: string;
  /** The arguments to which `facts` belong, while nobody has been shown the facts of an edit. */
  beforeEdit?: Arguments | undefined;
  /** Once the call has been edited, under this approval or an earlier one: the model's arguments, and every edit. */
  edited?: { proposedArgs: JsonObject; edits: Edit[] } | undefined;
  origins?: Origins | undefined;
  /** The effects that people were told it may repeat. */
  similar?: string[];
  /** How many of those edits were made under this approval. */
  revision: number;
  reason: string;
  needs: Need[];
  status: ApprovalStatus;
  decisions: (Vote & { at: number; lapsed?: true })[];
  createdAt: number;
  expiresAt: number | null;
  settledAt: number | null;
  wasReminded?: true;
  /** What its call observed. */
  outcome?: Observed;
}

export function effectiveArgsOf({ args, effectiveArgs }: Arguments): Json {
  return effectiveArgs === undefined ? args : effectiveArgs;
}

/** The votes cast on the arguments and facts as they now stand. */
export function standingVotes({ decisions }: Pick<Approval, "decisions">): Approval["decisions"] {
  return decisions.filter(({ lapsed }) => !lapsed);
}

export function votesInFavour(approval: Approval): Vote[] {
  return standingVotes(approval).filter(({ decision }) => decision === "approve");
}

/** Whether the call may now repeat an effect that the voters on this approval were not told of. */
export function hasNewSimilar({ similar: shown = [] }: Approval, { verdict: { similar = [] } }: Judgement): boolean {
  return similar.some((effectId) => !shown.includes(effectId));
}

/** An edit has been made and not yet judged, so there is nothing true to show of its facts. */
export function awaitsFacts({ status, beforeEdit }: Approval): boolean {
  return status === "pending" && beforeEdit !== undefined;
}

/** Only what a schema changed is stored a second time. */
export function readAs({ basis }: Judgement): Pick<Arguments, "effectiveArgs"> {
  return basis?.args === undefined ? {} : { effectiveArgs: basis.args };
}

/** Half-way to its expiry or its escalation, whichever is first. `null` if it has neither, or has had its reminder. */
export function reminderAt({ createdAt, expiresAt, needs, wasReminded }: Approval): number | null {
  const waits = [
    expiresAt === null ? [] : expiresAt - createdAt,
    needs.map(({ escalate }) => escalate?.afterMs ?? []),
  ].flat(2);
  return wasReminded || waits.length === 0 ? null : createdAt + Math.ceil(Math.min(...waits) / 2);
}

/** When a pending approval expires, escalates or is announced again. */
export function timersOf(approval: Approval): number[] {
  const { createdAt, expiresAt, needs } = approval;
  const escalations = needs.map(({ escalate }) => escalate && createdAt + escalate.afterMs);
  return [expiresAt, reminderAt(approval), ...escalations].filter((at) => at !== null);
}
