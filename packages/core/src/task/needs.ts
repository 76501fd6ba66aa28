import { foldedName, type Need, type Person } from "@rienda/protocol";

/** The `via` of a vote by a decision link, which anyone may be holding. */
export const VIA_LINK = "webhook";

/** The part of a need that votes are counted against. An approval's view has it too. */
type Terms = Pick<Need, "approvers" | "quorum"> & { membersOnly?: boolean | undefined };

export function isEligible(groups: Person["groups"], approvers: string[]): boolean {
  return groups === "all" || approvers.length === 0 || approvers.some((group) => groups.includes(group));
}

export function countsFor({ via, groups, memberOf = [] }: Person, { approvers, membersOnly }: Terms): boolean {
  if (!membersOnly) return isEligible(groups, approvers);
  return via !== VIA_LINK && isEligible(groups === "all" ? memberOf : groups, approvers);
}

/** A quorum counts people by name, however it is spelled, so nobody counts twice. */
export function isMet(need: Terms, inFavour: readonly Person[], identityOf = foldedName): boolean {
  return (
    new Set(inFavour.filter((person) => countsFor(person, need)).map(({ by }) => identityOf(by))).size >= need.quorum
  );
}

/** Everyone who holds a decision link is this one voter, in the approval's own groups. */
export function linkVoter(approvers: string[]): Person {
  return { by: "link", via: VIA_LINK, groups: approvers };
}

/** A link counts only where its vote is all that is needed. Otherwise its holder could add another under their own name. */
export function linkDecides(needs: readonly Terms[], approvers: string[]): boolean {
  return needs.every((need) => isMet(need, [linkVoter(approvers)]));
}

/** The needs that say who may take part. A limit that names nobody lets in nobody whom the rules keep out. */
export function invitingNeeds(needs: readonly Need[]): Need[] {
  return needs.filter(({ isImplied }) => !isImplied);
}

/** All the groups that may take part (none means any approver), and the largest quorum. */
export function summaryOf(needs: readonly Need[]): Pick<Need, "approvers" | "quorum"> {
  const groups = invitingNeeds(needs).map(({ approvers }) => approvers);
  return {
    approvers: groups.some(({ length }) => length === 0) ? [] : [...new Set(groups.flat())],
    quorum: Math.max(...needs.map(({ quorum }) => quorum)),
  };
}

export function shortestExpiry(needs: readonly Need[]): number | null {
  const expiries = needs.flatMap(({ expiresAfterMs }) => expiresAfterMs ?? []);
  return expiries.length > 0 ? Math.min(...expiries) : null;
}

export function isDueToEscalate({ escalate }: Need, waitedMs: number): boolean {
  return escalate !== null && waitedMs >= escalate.afterMs;
}

export function escalated(need: Need): Need {
  // No groups means any approver, which naming some would narrow.
  const more = need.approvers.length === 0 ? [] : (need.escalate?.to ?? []);
  return { ...need, approvers: [...new Set([...need.approvers, ...more])], escalate: null };
}

/** The needs as they stand once an approval has waited this long. */
export function needsAfter(needs: readonly Need[], waitedMs: number): Need[] {
  return needs.map((need) => (isDueToEscalate(need, waitedMs) ? escalated(need) : need));
}
