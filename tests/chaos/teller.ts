import type { Respond } from "@rienda/testing/models/mock-model";
import { stepsOf, threadOf } from "./orders.ts";

/** A task that was not shown exactly the earlier tasks of its thread, and the orders that it was shown. */
export interface WrongHistory {
  order: number;
  shown: number[];
}

/** The model. It keeps no state, so a repeated request gets the same reply. */
export function teller(seed: number, onWrongHistory: (history: WrongHistory) => void): Respond {
  return ({ user, calls }) => {
    const earlier = user.flatMap((text) => /^Order (\d+)$/.exec(text)?.[1] ?? []).map(Number);
    const order = earlier.pop() ?? -1;
    const due = threadOf(order).filter((other) => other < order);
    if (earlier.join() !== due.join()) onWrongHistory({ order, shown: earlier });

    const made = new Set(calls.map(({ args }) => args.ref));
    const step = stepsOf(seed, order).find(([first]) => !made.has(first?.args.ref));
    return step ? { calls: step.map(({ tool, args }) => ({ name: tool, args })) } : { text: "Done." };
  };
}
