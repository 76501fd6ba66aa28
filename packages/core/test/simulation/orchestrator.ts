import { callId, exhaustion, type TaskState } from "../../src/index.ts";
import { completeStep, intent, modelCall } from "../builders.ts";
import type { Delivery, System, Work } from "./system.ts";

/** Plays the task's script as the model's replies. */
export function* handleTurn(system: System, { taskId, seq, redelivered }: Delivery): Work<unknown> {
  const state = system.store.read(taskId);
  if (state.turn?.seq !== seq) return;
  const { usage, budget } = state;
  if (usage.steps >= budget.steps) {
    return yield* system.execute(taskId, { type: "end", seq, ending: { error: exhaustion("steps", budget) } }, state);
  }
  if (redelivered || system.mishap(15)) {
    const failure = { ...modelCall(), message: "No reply.", delayMs: 200, nextModelIndex: 0 };
    const error = system.mishap(4) ? { code: "model_error", message: "No reply." } : undefined;
    return yield* system.execute(taskId, { type: "failModel", seq, failure, error }, state);
  }
  if (state.status === "queued" && system.dice.oneIn(2)) system.spawn(system.execute(taskId, { type: "start", seq }));
  yield;
  return yield* system.execute(taskId, completeStep(seq, nextIntents(system, state)), state);
}

function nextIntents({ scenario }: System, { id, usage }: TaskState): ReturnType<typeof intent>[] {
  const calls = scenario.tasks[Number(id.replace("task_", ""))]?.steps[usage.steps] ?? [];
  return calls.map(({ tool, args }, position) =>
    intent(callId(id, usage.steps + 1, position), `tool${tool % scenario.tools.length}`, args),
  );
}
