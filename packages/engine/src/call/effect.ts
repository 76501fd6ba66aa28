import { type Effect, effectOfCall, runsUntil } from "@rienda/core";
import type { RunOutcome } from "@rienda/protocol";
import { untilAnswered } from "../away.ts";
import type { CallContext, Run, ToolSession } from "../ports/tools.ts";
import { msUntil, type Snapshot } from "../snapshot.ts";
import type { ToolWorker } from "./context.ts";
import { contextOfRun } from "./context.ts";
import { callbackOf, withImages } from "./equipment.ts";

/** One attempt at an effect. `token` is known to it alone. */
interface Try {
  worker: ToolWorker;
  session: ToolSession;
  toolCallId: string;
  token: string;
}

/** 5. The tool runs only if the stored claim is open and carries this attempt's token, and with the stored arguments. */
export async function runIfClaimed(attempt: Try, claimed: Snapshot | undefined): Promise<void> {
  const { worker, session, toolCallId, token } = attempt;
  const effect = claimed && effectOfCall(claimed.state, toolCallId);
  if (!claimed || !effect?.unreported.some((open) => open.token === token)) return;
  const { context, masked } = await callbackOf(worker, effect.callback);
  const startedAt = worker.store.clock.elapsed();
  const ran = await run(attempt, claimed, effect, context);
  // A runner that timed out is killed only once it is let go of, and that must not wait for the store.
  session.release();
  const tell = (outcome: RunOutcome): Promise<void> => report(attempt, claimed, effect, masked(outcome), startedAt);
  await withImages(worker.store, claimed.state, ran, tell);
  if (ran.lastWord) await tell(await ran.lastWord);
}

async function run(
  { worker, session, token }: Try,
  claimed: Snapshot,
  effect: Effect,
  more: Partial<CallContext>,
): Promise<Run> {
  // A claim can close before its own worker hears of it. Running out of time reports that nothing was started.
  const deadline = effect.terms.token === token ? effect.deadline : null;
  const withinMs = deadline === null ? 0 : msUntil(claimed, runsUntil(deadline));
  const { state } = claimed;
  using abort = worker.halts.watch(state.id, "aborted");
  return await session[state.undoes ? "undo" : "execute"](
    effect.args,
    { ...contextOfRun(state, effect), ...more },
    withinMs,
    abort.signal,
  );
}

/** 6. Commits how the try ended. The core settles the effect, or puts it in doubt, and gives the call its observation. */
async function report(
  { worker: { store }, token }: Try,
  claimed: Snapshot,
  effect: Effect,
  outcome: RunOutcome,
  startedAt: number,
): Promise<void> {
  const { tasks, clock, log } = store;
  const taskId = claimed.state.id;
  const durationMs = Math.round(clock.elapsed() - startedAt);
  const command = { type: "reportEffect" as const, effectId: effect.id, token, outcome, durationMs };
  const reported = await tasks.execute(taskId, command, claimed);
  if (reported?.events.some(({ data }) => "token" in data && data.token === token)) return;

  // It was not taken. That is in order if it had been before, but not if the store has lost the claim itself.
  if (await untilAnswered(store, () => tasks.isInJournal(claimed.state))) return;
  const fields = { taskId, effectId: effect.id, tool: effect.tool, outcome: outcome.kind };
  log.error(fields, "A tool ran under a claim that the store has lost. Check it in the outside system.");
}
