import { setTimeout as delay } from "node:timers/promises";
import { type Command, type Ending, isFinal } from "@rienda/core";
import type { Models } from "@rienda/models";
import type { Halts } from "@rienda/service";
import type { Delivery, Store } from "@rienda/store";
import type { Telemetry } from "@rienda/telemetry";
import { MAX_NOTES } from "./rules/built-ins.ts";
import { type PlannedCall, planTurn } from "./rules/plan.ts";
import { commandForReply, usesMemory } from "./rules/reply.ts";
import { commandForFailure } from "./rules/retry.ts";
import type { Situation } from "./rules/situation.ts";
import type { Situations } from "./situations.ts";

export interface Orchestrator {
  store: Store;
  telemetry: Telemetry;
  situations: Situations;
  models: Models;
  halts: Halts;
  modelTimeoutMs: number;
}

/** A first model call that takes longer than this is worth a commit just to say that the task is running. */
const ANNOUNCE_AFTER_MS = 100;
/** A tool worker that is starting along with us is waited for here; after that, the sweeper brings the job back. */
const CATALOG_POLLS = 20;
const CATALOG_POLL_MS = 100;

export async function handleTurn(orchestrator: Orchestrator, job: Delivery): Promise<void> {
  const { store, situations } = orchestrator;
  for (let poll = 0; poll < CATALOG_POLLS; poll++) {
    const [snapshot] = await Promise.all([store.tasks.read(job.taskId), situations.transcriptOf(job.taskId, job.seq)]);
    const { turn, agent } = snapshot?.state ?? {};
    if (!snapshot || !agent || turn?.seq !== job.seq) return;
    const situation = await situations.of(snapshot, turn, agent.version);
    if (!situation) {
      await delay(CATALOG_POLL_MS);
      continue;
    }
    const planned = "error" in situation ? situation : planTurn(situation);
    const isCall = "request" in planned && "turn" in situation;
    using _prompt = isCall ? orchestrator.telemetry.lendPrompt(job.taskId, planned.request.prompt) : undefined;
    const command: Command = isCall
      ? await move(orchestrator, situation, planned, job)
      : { type: "end", seq: turn.seq, ending: planned as Ending };
    const after = await store.tasks.execute(job.taskId, command, snapshot);
    if (!after || isFinal(after.state)) situations.forget(job.taskId);
    return;
  }
}

async function move(
  orchestrator: Orchestrator,
  situation: Situation,
  planned: PlannedCall,
  job: Delivery,
): Promise<Command> {
  if (!job.redelivered) return callModel(orchestrator, situation, planned);
  // The lost call may have been billed. Counting it first also ends a crash loop.
  return commandForFailure(
    situation,
    planned,
    { kind: "passing", message: "The orchestrator stopped answering during the call.", retryAfterMs: 0 },
    0,
  );
}

async function callModel(
  { store, models, halts, modelTimeoutMs }: Orchestrator,
  situation: Situation,
  planned: PlannedCall,
): Promise<Command> {
  const { state, turn, model } = situation;
  using halt = halts.watch(state.id);
  using _timeout = setTimeout(
    () => halt.abort(new DOMException("The model did not answer in time.", "TimeoutError")),
    modelTimeoutMs,
  );
  const announce = (): void => void store.tasks.execute(state.id, { type: "start", seq: turn.seq }).catch(() => {});
  using _announcement = state.status === "queued" ? setTimeout(announce, ANNOUNCE_AFTER_MS) : undefined;

  const startedAt = performance.now();
  const result = await models.call(model, { ...planned.request, abortSignal: halt.signal });
  const durationMs = Math.round(performance.now() - startedAt);
  if ("failure" in result) return commandForFailure(situation, planned, result.failure, durationMs);
  const notes = usesMemory(situation, result.reply) ? await store.memory.visibleTo(state, MAX_NOTES) : [];
  return commandForReply(situation, planned, { result: result.reply, durationMs, notes });
}
