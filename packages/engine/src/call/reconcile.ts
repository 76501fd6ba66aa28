import { checkOf, type Effect, findEffect, type TaskState } from "@rienda/core";
import type { TakenJob } from "../ports/signals.ts";
import type { Reconciliation } from "../ports/tools.ts";
import { contextOfRun, type ToolWorker } from "./context.ts";
import { openHandle } from "./equipment.ts";

function unknown(note: string): Reconciliation {
  return { outcome: "unknown", result: null, note };
}

/** Asks a tool whether its effect happened, in a doubt or while a callback has not come. The core decides whether the answer counts yet. */
export async function handleReconcile(worker: ToolWorker, job: TakenJob): Promise<void> {
  const snapshot = await worker.store.tasks.read(job.taskId);
  const effect = snapshot && findEffect(snapshot.state, job.subject);
  if (!snapshot || !effect || checkOf(effect)?.seq !== job.seq) return;
  const answer = job.redelivered
    ? unknown("The tool worker stopped answering.")
    : await ask(worker, snapshot.state, effect);
  const check = { effectId: effect.id, seq: job.seq, startedAt: snapshot.now };
  await worker.store.tasks.execute(job.taskId, { type: "reportCheck", ...check, ...answer }, snapshot);
}

async function ask(worker: ToolWorker, state: TaskState, effect: Effect): Promise<Reconciliation> {
  const tool = worker.tools.tool(effect.tool);
  if (!tool?.isReconcilable) return unknown(`The tool ${effect.tool} is not loaded, or no longer has a reconcile.`);
  const opened = await openHandle(worker, state, tool);
  if ("lost" in opened) return unknown(opened.lost);
  using handle = opened;
  return await handle.reconcile(effect.args, contextOfRun(state, effect));
}
