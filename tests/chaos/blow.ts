import type { Cluster } from "./cluster.ts";
import type { Dice } from "./dice.ts";
import type { Resumer } from "./resumer.ts";

export const LONGEST_FREEZE_LEASES = 4;

/** What a fault of the store is dealt with. */
export interface Blow {
  cluster: Cluster;
  dice: Dice;
  /** How often this kind of fault has been drawn before, so that its variants can take turns. */
  round: number;
  leaseMs: number;
  resumer: Resumer;
  /** Fires when the faults are called off. */
  stop: AbortSignal;
}

export interface StoreFault {
  /** What no other fault may strike meanwhile. */
  target: "redis" | "store" | "everything";
  /** Resolves once the fault has been healed. */
  strike(blow: Blow): Promise<unknown>;
}
