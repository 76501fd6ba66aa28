import type { Hindsight, Preview } from "./briefing.ts";
import type { Grant, GrantTerms } from "./grant.ts";
import type { Json } from "./json.ts";
import type { EffectClass, Trusted } from "./tool.ts";

export const VERDICT_KINDS = ["allow", "ask", "deny"] as const;

export type VerdictKind = (typeof VERDICT_KINDS)[number];

/** Who must approve, and for how long they may. */
export interface Gate {
  /** Groups; empty means any approver. */
  approvers: string[];
  quorum: number;
  expiresAfterMs: number | null;
  escalate: { afterMs: number; to: string[] } | null;
  /** Only named members of those groups count: no decision link, and no administrator from outside them. */
  membersOnly?: true;
  grant?: GrantTerms;
}

/** What one rule or limit asks of people. A call runs only when all of its needs are met. */
export interface Need extends Gate {
  rule: string;
  /** It names nobody, and any vote for the other needs meets it. */
  isImplied?: true;
  /** The grant that meets it, with those of its votes that count for this call. */
  metBy?: Pick<Grant, "id" | "votes">;
}

export interface Verdict {
  decision: VerdictKind;
  reason: string;
  /** What spoke: a rule or a limit of the policy, the tool's `approval`, or the `default` of its effect class. */
  rule: string;
  policyVersion: string;
  /** Only with `ask`, and only where a rule sets one. */
  gate?: Gate;
  /** Only where several rules or limits ask; read it through `needsOf`. */
  needs?: Need[];
  /** The effects that the call may repeat. An approval counts only if it was given in view of all of them. */
  similar?: string[];
  /** The task whose event this call's task may be a replay of. */
  mayReplay?: string;
}

/** What a tool's own `approval` said. */
export interface ToolOpinion {
  decision: VerdictKind;
  reason?: string;
}

/** The shares in a bucket that are younger than `windowMs`. */
export interface Span {
  bucket: string;
  windowMs: number;
}

/**
 * Where a limit, or a quota on cost, counts for one value of its `per`. Each share goes into two buckets: `bucket` is
 * named after what is counted and the window, and `carried` outlasts a change of those. The fuller one says what is used.
 */
export interface Meter extends Span {
  /** Formats 1 and 2 had none. */
  carried?: Span;
  /** Where formats 1 and 2 counted this value of `per`, which they took as it was spelled. It is only read. */
  formerBucket?: string;
}

/** What a call would use of one limit, and what follows if there is not that much left. */
export interface Charge extends Meter {
  amount: number;
  max: number;
  decision: "ask" | "deny";
  reason: string;
  rule: string;
  gate?: Gate;
}

/** For each text or number in a call's arguments, by its path: where its task had seen that value. */
export type Origins = Record<string, string[]>;

/** An untrusted value that a reviewer is warned of, or an untrusted `link` inside that value. */
export type Caution = { path: string; link?: string; origins: string[] };

export interface Trust {
  /** The paths of the texts and numbers that no trusted source holds. */
  untrusted: string[];
  untrustedLinks: string[];
  /** The model had been shown something untrusted before it made the call. */
  exposed: boolean;
  cautions: Caution[];
}

/** Where a call's arguments came from. */
export type Provenance = { origins: Origins; trust: Trust };

/**
 * An encrypted copy of facts or a result that held the values of these variables, and so is stored masked. Only a worker
 * that has the same values can read it, and it does so only for policy, or to give the tool back what the tool gave.
 */
export interface Sealed {
  variables: string[];
  data: string;
  /** It holds another tool's secrets, so only policy reads it. */
  isForPolicy?: true;
}

/** What is looked up only for a call's reviewers, between its verdict and its parking. Policy never sees it. */
export interface Briefing {
  at: string;
  durationMs: number;
  preview?: Preview;
  sealedPreview?: Sealed;
  hindsight?: Hindsight;
}

/** A verdict with everything that it was reached from, for one call's current arguments. */
export interface Judgement {
  verdict: Verdict;
  contract: string;
  effect: EffectClass;
  /** Formats 1 and 2 did not record it. */
  hasUndo?: boolean;
  key: string | null;
  /** The tool's `keyScope`, if the call has a key. */
  keyScope?: string;
  facts: Json;
  sealedFacts?: Sealed;
  /** The facts that only say when they were looked up, and the tool's `driftingFacts`. Each is left out if empty. */
  lookupTimes?: string[];
  driftingFacts?: string[];
  /** Of the tool's code that gave these answers. */
  codeHash?: string;
  /** The tool's `callback`. */
  callbackMs?: number;
  /** Left out if no limit applies. */
  charges?: Charge[];
  /** Left out if neither the policy nor a person will look at them. */
  origins?: Origins;
  /** There whenever `origins` is, except in formats 1 and 2. */
  trust?: Trust;
  /** The tool's `trusted`, which says what its result will vouch for. */
  trusted?: Trusted;
  /** Added by `call.briefed`, so the next judgement of the call drops it. */
  briefing?: Briefing;
  /** For an approved undo that is about to run: the tools that have acted on the same thing since its effect. */
  laterTools?: string[];
  /** The rest of what policy saw, kept for backtests. `args` is there only if the schema changed them, and `now` if policy read it. */
  basis?: { env: string; opinion: ToolOpinion | null; now?: number; args?: Json };
}
