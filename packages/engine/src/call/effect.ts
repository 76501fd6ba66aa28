import { runsUntil, type Work } from "@rienda/core";
import type { RunOutcome } from "@rienda/protocol";
import { untilAnswered } from "../away.ts";
import type { CallContext, Run, ToolHandle } from "../ports/tools.ts";
import { msUntil, type Snapshot } from "../snapshot.ts";
import { contextOfExecute, type ToolWorker } from "./context.ts";
import { callbackOf, withImages } from "./equipment.ts";

type Claim = Work & { type: "effect" };

/** One try of an effect. `snapshot` is the task as the claim's commit left it. */
interface Try {
  worker: ToolWorker;
  handle: ToolHandle;
  snapshot: Snapshot;
  callbackSecret: string | undefined;
}

/** 5. Runs the tool, only once its claim is stored, and with the arguments stored in that claim. */
export async function runEffect(attempt: Try, claim: Claim): Promise<void> {
  const { worker, handle, snapshot } = attempt;
  const { context, masked } = await callbackOf(worker, claim.effect.callback, attempt.callbackSecret);
  const startedAt = worker.store.clock.elapsed();
  const ran = await run(attempt, claim, context);
  // A runner that timed out is killed only once its handle is released, and that must not wait for the store.
  handle.release();
  const tell = (outcome: RunOutcome): Promise<void> => report(attempt, claim, masked(outcome), startedAt);
  await withImages(worker.store, snapshot.state, ran, tell);
  if (ran.lastWord) await tell(await ran.lastWord);
}

async function run(
  { worker, handle, snapshot }: Try,
  { effect, deadline }: Claim,
  more: Partial<CallContext>,
): Promise<Run> {
  // With no time left, the runner reports that nothing was started.
  const withinMs = deadline === null ? 0 : msUntil(snapshot, runsUntil(deadline));
  const { state } = snapshot;
  using abort = worker.halts.watch(state.id, "aborted");
  const context = { ...contextOfExecute(state, effect), ...more };
  return await handle.execute(effect.args, context, withinMs, abort.signal);
}

/** 6. Commits how the try ended. The core settles the effect, or puts it in doubt, and gives the call its observation. */
async function report(
  { worker: { store }, snapshot }: Try,
  { effect, token }: Claim,
  outcome: RunOutcome,
  startedAt: number,
): Promise<void> {
  const { tasks, clock, log } = store;
  const taskId = snapshot.state.id;
  const durationMs = Math.round(clock.elapsed() - startedAt);
  const command = { type: "reportEffect" as const, effectId: effect.id, token, outcome, durationMs };
  const reported = await tasks.execute(taskId, command, snapshot);
  if (reported?.events.some(({ data }) => "token" in data && data.token === token)) return;

  // The report changed nothing. That is normal for a repeat, but not if the store has lost the claim itself.
  if (await untilAnswered(store, () => tasks.isInJournal(snapshot.state))) return;
  const fields = { taskId, effectId: effect.id, tool: effect.tool, outcome: outcome.kind };
  log.error(fields, "A tool ran under a claim that the store has lost. Check it in the outside system.");
}
