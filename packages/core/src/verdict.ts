import type { Json } from "./json.ts";
import type { EffectClass } from "./tool.ts";

export type Ruling = "allow" | "ask" | "deny";

/** Who must approve, and for how long they may. */
export interface Gate {
  /** Groups; empty means any approver. */
  approvers: string[];
  quorum: number;
  expiresAfterMs: number | null;
  escalate: { afterMs: number; to: string[] } | null;
}

export const DEFAULT_GATE: Gate = { approvers: [], quorum: 1, expiresAfterMs: null, escalate: null };

export interface Verdict {
  decision: Ruling;
  reason: string;
  /** What spoke: the tool's `approval`, or the `default` of its effect class. */
  rule: string;
  policyVersion: string;
  /** Only with `ask`, and only where it differs from the default gate. */
  gate?: Gate;
}

/** A verdict with everything that it was reached from, for one call's current arguments. */
export interface Judgement {
  verdict: Verdict;
  contract: string;
  effect: EffectClass;
  key: string | null;
  facts: Json;
}

/** What a tool's own `approval` said. */
export interface ToolOpinion {
  decision: Ruling;
  reason?: string;
}

const NO_POLICY = "none";

const OPINION_REASONS: Record<Ruling, string> = {
  allow: "The tool's own rule allows this call.",
  ask: "The tool's own rule asks for a person's decision.",
  deny: "The tool's own rule forbids this call.",
};

const DEFAULT_REASONS: Record<EffectClass, string> = {
  read: "Reads run without approval.",
  idempotent: "The tool changes things, and no rule allows it to run alone.",
  irreversible: "The tool's effect cannot be undone, and no rule allows it to run alone.",
  unknown: "The tool does not declare its effect, and no rule allows it to run alone.",
};

export function reachVerdict(effect: EffectClass, opinion: ToolOpinion | null): Verdict {
  if (opinion) {
    const reason = opinion.reason ?? OPINION_REASONS[opinion.decision];
    return { decision: opinion.decision, reason, rule: "approval", policyVersion: NO_POLICY };
  }
  const decision = effect === "read" ? "allow" : "ask";
  return { decision, reason: DEFAULT_REASONS[effect], rule: "default", policyVersion: NO_POLICY };
}
