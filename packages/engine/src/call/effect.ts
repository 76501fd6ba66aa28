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
  const ran = (await ruleOutLostRun(attempt, claimed, effect)) ?? (await run(attempt, claimed, effect, context));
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

/**
 * A store that failed over while this task was open may have forgotten an earlier claim of this very call, so a tool
 * that can tell is asked first. Returns what to report instead of running it, unless it surely has not run.
 */
async function ruleOutLostRun(
  { worker: { store }, session }: Try,
  claimed: Snapshot,
  effect: Effect,
): Promise<Run | undefined> {
  const { state } = claimed;
  const { reconcilable, timeoutMs, leaseMs } = effect.terms;
  if (!reconcilable || effect.class === "idempotent") return undefined;
  // The claim may have been decided on a read from before the failover, and have landed after it.
  const { failedOverAt, now } = await untilAnswered(store, () => store.adapter.tasks.read(state.id));
  // An answer of `reconcile` to an older doubt does not count: it may have come while a lost try was still running.
  const { at = 0, by } = effect.resolution ?? {};
  const hasPersonChecked = at > failedOverAt && by !== "reconcile";
  // A child that the failover lost whole is created again, so it is as old as the top of its tree.
  if ((state.heritage?.since ?? state.createdAt) >= failedOverAt || hasPersonChecked) return undefined;
  const { outcome, result } = await session.reconcile(effect.args, contextOfRun(state, effect));
  if (outcome === "happened") return { outcome: { kind: "returned", value: result } };
  // A lost try had its own time-out, and its runner is kept for up to one more. Work with a callback goes on after that.
  if (outcome === "did_not_happen" && now >= failedOverAt + 2 * timeoutMs + leaseMs + (effect.callback?.forMs ?? 0))
    return undefined;
  // As after a time-out, the tool may still be running, and the effect is in doubt until it no longer can be.
  const message = "The store failed over while this task was open, and may have forgotten that this call ran.";
  return { outcome: { kind: "timed_out", message } };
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
  const lost = { type: "reportLostClaim" as const, claim: effect, outcome };
  if (await untilAnswered(store, () => tasks.execute(taskId, lost))) return;
  const fields = { taskId, effectId: effect.id, tool: effect.tool, outcome: outcome.kind };
  log.error(fields, "An effect ran for a task that the store has lost. Check it in the outside system.");
}
