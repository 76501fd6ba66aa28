import { EFFECT_STATUSES } from "@rienda/protocol";
import { isOpen } from "../task/effect.ts";
import type { Leaf, Standing } from "./leaves.ts";

// Whoever can write to the store can append any leaf, and Rienda signs it. So the verifier holds each leaf against the
// earlier ones about its id. These rules say which leaves Rienda itself could have written.

/** What retention and erasure do to an effect. After any of these, its task is no longer stored. */
const REMOVALS = ["task_expired", "task_erased", "erased", "expired"] as const;

/** A change that Rienda does make, but that replaces or removes what an earlier leaf had fixed. */
export type Revision = (typeof REMOVALS)[number] | "tried_again" | "disputed";

/** What the leaves about one id have said so far. */
export interface Life extends Partial<Standing> {
  sha256?: string | undefined;
  wasDone?: boolean;
  isErased?: boolean;
  isTaskGone?: boolean;
}

export interface Step {
  life: Life;
  revision?: Revision | undefined;
  /** `altered`: the record differed from its leaf when it was removed. `rewritten`: Rienda writes no such leaf. */
  problem?: "altered" | "rewritten" | undefined;
}

export function stepOf(before: Life | undefined, leaf: Leaf): Step {
  const removal = REMOVALS.find((change) => change === leaf.change);
  const life = lifeAfter(before ?? {}, leaf, removal !== undefined);
  if (removal && (!before || (before.sha256 ?? leaf.was) !== leaf.was)) return { life, problem: "altered" };
  if ((leaf.sha256 === undefined) !== (removal === "expired")) return { life, problem: "rewritten" };
  if (!before) return { life };

  // Once its task is gone, an effect changes only through the conflict that a late callback opens.
  const isDisputed =
    !before.isErased && before.sha256 !== undefined && (life.disputes ?? 0) > 0 && life.claim === before.claim;
  const isLiveChange = (!before.isTaskGone || isDisputed) && EFFECT_STATUSES.some((status) => status === leaf.change);
  if (leaf.id.startsWith("act_") || !(removal || isLiveChange)) return { life, problem: "rewritten" };
  const revision = removal ?? revisionOf(before, life);
  return isAllowed(before, life, revision) ? { life, revision } : { life, problem: "rewritten" };
}

function lifeAfter(before: Life, leaf: Leaf, isRemoval: boolean): Life {
  const { change, sha256, tries = before.tries, claim = before.claim } = leaf;
  if (isRemoval && change !== "erased") return { ...before, sha256, isTaskGone: true };
  const status = EFFECT_STATUSES.find((one) => one === change) ?? leaf.status;
  const standing = { status, tries, claim, outcome: leaf.outcome, disputes: leaf.disputes };
  const wasDone = before.wasDone || status === "done";
  return { ...standing, sha256, wasDone, isErased: isRemoval, isTaskGone: isRemoval || before.isTaskGone === true };
}

function revisionOf(before: Life, life: Life): Revision | undefined {
  if (life.claim !== before.claim) return "tried_again";
  const wasSettled = before.status !== undefined && !isOpen({ status: before.status });
  return wasSettled && standingText(life) !== standingText(before) ? "disputed" : undefined;
}

function isAllowed(before: Life, life: Life, revision: Revision | undefined): boolean {
  if (revision === "tried_again") {
    // After lost history a failed effect can be put in doubt under a new claim, which counts as no try.
    const isReopened = before.status === "failed" && life.status !== "failed";
    return !before.wasDone && (Number(life.tries) > Number(before.tries) || isReopened);
  }
  if (revision === "disputed") {
    const isSettled = life.status === "done" || life.status === "failed";
    return isSettled && (life.disputes ?? 0) > (before.disputes ?? 0);
  }
  if (revision !== "erased") return true;
  return before.isErased ? standingText(life) === standingText(before) : life.status === before.status;
}

/** Two standings are the same if their texts are. */
export function standingText({ status, tries, claim, outcome, disputes }: Partial<Standing>): string {
  return JSON.stringify([status, tries, claim, outcome, disputes]);
}
