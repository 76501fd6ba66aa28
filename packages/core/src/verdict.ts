import {
  type Charge,
  type Failure,
  failure,
  type Gate,
  type Need,
  VERDICT_KINDS,
  type Verdict,
} from "@rienda/protocol";

export const DEFAULT_GATE: Gate = { approvers: [], quorum: 1, expiresAfterMs: null, escalate: null };

export function needsOf({ needs, rule, gate = DEFAULT_GATE }: Verdict): Need[] {
  return needs ?? [{ rule, ...gate }];
}

/** Whether a grant meets any of its needs. */
export function isGranted({ needs }: Verdict): boolean {
  return needs?.some(({ metBy }) => metBy) ?? false;
}

export function denialBy({ reason }: Verdict): Failure {
  return failure("denied", `Policy denied this call, so it was not run. ${reason}`);
}

/** Limits are added up in whole millionths, so that 0.1 and 0.2 fit a limit of 0.3. */
export function toUnits(amount: number): number {
  return Math.round(amount * 1e6);
}

export function fromUnits(units: number): number {
  return units / 1e6;
}

/** The stricter of two verdicts. On a tie the first one wins, with its gate. */
export function stricter(first: Verdict, second: Verdict): Verdict {
  return VERDICT_KINDS.indexOf(second.decision) > VERDICT_KINDS.indexOf(first.decision) ? second : first;
}

/** Combines two verdicts into the stricter one. If both ask, the needs of both must be met. */
export function together(first: Verdict, second: Verdict): Verdict {
  const bothAsk = first.decision === "ask" && second.decision === "ask";
  return bothAsk ? { ...first, needs: [...needsOf(first), ...needsOf(second)] } : stricter(first, second);
}

/** Makes a call need a person, whatever the policy allows. Where the policy asks anyway, its own approvers decide that too. */
function needingPerson(verdict: Verdict, rule: string, reason: string): Verdict {
  if (verdict.decision === "allow") return { decision: "ask", reason, rule, policyVersion: verdict.policyVersion };
  const needs: Need[] = [...needsOf(verdict), { rule, ...DEFAULT_GATE, isImplied: true }];
  return { ...verdict, reason: `${verdict.reason} ${reason}`, needs };
}

function similarityOf(similar: string[], isKeyed: boolean): string {
  const effects = similar.length === 1 ? similar[0] : `${similar.at(-1)} and ${similar.length - 1} more`;
  return isKeyed
    ? `It may repeat ${effects}: the keys differ only in case, spaces or Unicode form, or a deploy has changed the tool's name or the form of its keys.`
    : `It may repeat ${effects}: the same call, with the same arguments, was already made.`;
}

/** The signs that a call may do something for the second time. */
export type RepeatSigns = { [Name in "similar" | "mayReplay"]?: Verdict[Name] | undefined };

/** A call that shows a sign of being a repeat needs a person. */
export function withRepeatSigns(given: Verdict, { similar = [], mayReplay }: RepeatSigns, isKeyed: boolean): Verdict {
  if (given.decision === "deny") return given;
  const verdict = similar.length > 0 ? needingPerson(given, "similar", similarityOf(similar, isKeyed)) : given;
  const signs = { ...(similar.length > 0 && { similar }), ...(mayReplay && { mayReplay }) };
  if (!mayReplay) return { ...verdict, ...signs };
  const reason = `Its event may be a replay: that of ${mayReplay} had the same body, and only the body is signed. If this sender reuses bodies, set the trigger's idHeader.`;
  return { ...needingPerson(verdict, "replay", reason), ...signs };
}

/** The verdict combined with each limit that it would exceed. `used` gives a bucket's units in its window. */
export function underLimits(verdict: Verdict, charges: readonly Charge[], used: (charge: Charge) => number): Verdict {
  return charges
    .filter((charge) => used(charge) + toUnits(charge.amount) > toUnits(charge.max))
    .reduce((sofar, { decision, reason, rule, gate }) => {
      const ofLimit = { decision, reason, rule, policyVersion: verdict.policyVersion, ...(gate && { gate }) };
      const isImplied = sofar.decision === "ask" && decision === "ask" && !gate;
      return together(sofar, isImplied ? { ...ofLimit, needs: [{ rule, ...DEFAULT_GATE, isImplied }] } : ofLimit);
    }, verdict);
}
