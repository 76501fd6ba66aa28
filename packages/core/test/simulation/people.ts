import { type Command, DEFAULT_BUDGET, type Effect, isFinal, type TaskState, waitOf } from "../../src/index.ts";
import { vote } from "../builders.ts";
import { AMOUNTS, ORDERS } from "./scenario.ts";
import type { System } from "./system.ts";

const STAFF = [
  vote("ana", { groups: ["support"] }),
  vote("ben", { groups: ["support", "finance"] }),
  vote("cam", { groups: ["finance"] }),
  vote("dee", { groups: ["managers", "support"] }),
  vote("root", { groups: "all" }),
];

const AMPLE = { ...DEFAULT_BUDGET, approvals: 1000, seconds: 100_000 };

function resolution({ outside, store }: System, effect: Effect, retry: boolean): Command {
  const outcome = outside.lookUp(effect.toolCallId, store.now, "person") ? "happened" : "did_not_happen";
  const finding = { result: "found", retry, by: "root", note: null };
  return { type: "resolve", effectId: effect.id, tries: effect.tries, outcome, ...finding };
}

/** Something that a person might do to a task, whether or not it waits for them. */
export function whim(system: System, state: TaskState): Command | undefined {
  const { dice } = system;
  if (!isFinal(state) && dice.oneIn(50)) return { type: "cancel", by: "shop" };
  if (state.status === "failed" && dice.oneIn(3)) {
    const { steps, toolCalls, approvals, seconds } = state.budget;
    const budget = { steps: steps + 1, toolCalls: toolCalls + 1, approvals: approvals + 1, seconds: seconds * 2 };
    return { type: "resume", by: "shop", budget: dice.oneIn(4) ? {} : budget };
  }
  const effect = dice.pick(state.effects.filter(({ status }) => status === "in_doubt"));
  if (effect && dice.oneIn(effect.doubt?.needsPerson ? 2 : 8)) return resolution(system, effect, !dice.oneIn(4));

  const approval = dice.pick(state.calls.flatMap((call) => call.approval ?? []));
  const cast = dice.pick(STAFF);
  if (!approval || !cast) return undefined;
  const edit = dice.oneIn(4) ? { args: { order: dice.below(ORDERS), amount: dice.below(AMOUNTS) } } : {};
  const decision = dice.oneIn(8) ? "reject" : "approve";
  return { type: "vote", approvalId: approval.id, vote: { ...cast, ...edit, decision } };
}

/** What a task says that it needs from a person. Nothing else is done for it once the faults stop. */
export function duty(system: System, state: TaskState): Command | undefined {
  const effect = state.effects.find(({ doubt }) => doubt?.needsPerson);
  if (effect) return resolution(system, effect, true);
  if (state.status === "failed" && state.budget.seconds !== AMPLE.seconds) {
    return { type: "resume", by: "shop", budget: AMPLE };
  }
  const wait = state.calls.map((call) => waitOf(state, call)).find((wait) => wait?.type === "approval");
  return wait && { type: "vote", approvalId: wait.id, vote: vote(system.mint("admin"), { groups: "all" }) };
}
