import { setTimeout as delay } from "node:timers/promises";
import { type Command, type Ending, isFinal } from "@rienda/core";
import type { ModelFailure, Models } from "@rienda/models";
import type { Halts } from "@rienda/service";
import type { Delivery, Snapshot } from "@rienda/store";
import type { Telemetry } from "@rienda/telemetry";
import { Broadcast } from "./broadcast.ts";
import type { TurnStore } from "./ports.ts";
import { MAX_NOTES } from "./rules/built-ins.ts";
import { type PlannedCall, planTurn } from "./rules/plan.ts";
import { commandForReply, usesMemory } from "./rules/reply.ts";
import { commandForFailure } from "./rules/retry.ts";
import type { Situation } from "./rules/situation.ts";
import type { Situations } from "./situations.ts";

export interface Orchestrator {
  store: TurnStore;
  telemetry: Pick<Telemetry, "lendPrompt">;
  situations: Situations;
  models: Models;
  halts: Pick<Halts, "watch">;
  modelTimeoutMs: number;
}

/** A first model call that takes longer than this is worth a commit just to say that the task is running. */
const ANNOUNCE_AFTER_MS = 100;
/** A tool worker that is starting along with us is waited for here; after that, the sweeper brings the job back. */
const CATALOG_POLLS = 20;
const CATALOG_POLL_MS = 100;
/** It may have been billed. Counting it before the next also ends a crash loop. */
const LOST_CALL: ModelFailure = {
  kind: "passing",
  message: "The orchestrator stopped answering during the call.",
  retryAfterMs: 0,
};

export async function handleTurn(orchestrator: Orchestrator, job: Delivery): Promise<void> {
  const { store, situations } = orchestrator;
  for (let poll = 0; poll < CATALOG_POLLS; poll++) {
    // Asked together, they share a round trip.
    const [snapshot, isFollowed] = await Promise.all([
      store.tasks.read(job.taskId),
      store.liveText.isFollowed(job.taskId),
      situations.transcripts.of(job.taskId, job.seq),
    ]);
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
    let latest: Promise<Snapshot | undefined> | undefined;
    const announce = (): void => {
      latest = store.tasks.execute(job.taskId, { type: "start", seq: turn.seq }, snapshot).catch(() => undefined);
    };
    using _announcement = snapshot.state.status === "queued" ? setTimeout(announce, ANNOUNCE_AFTER_MS) : undefined;
    const command: Command = !isCall
      ? { type: "end", seq: turn.seq, ending: planned as Ending }
      : job.redelivered
        ? commandForFailure(situation, planned, LOST_CALL, 0)
        : await callModel(orchestrator, situation, planned, isFollowed);
    const after = await store.tasks.execute(job.taskId, command, (await latest) ?? snapshot);
    if (!after || isFinal(after.state)) situations.transcripts.forget(job.taskId);
    return;
  }
}

async function callModel(
  { store, models, halts, modelTimeoutMs }: Orchestrator,
  situation: Situation,
  planned: PlannedCall,
  isFollowed: boolean,
): Promise<Command> {
  const { state, turn, model } = situation;
  using halt = halts.watch(state.id);
  using _timeout = setTimeout(
    () => halt.abort(new DOMException("The model did not answer in time.", "TimeoutError")),
    modelTimeoutMs,
  );
  // A stream costs more CPU, so it is asked for only if someone may read it. A retry is not: the stream may be the fault.
  const isStreamed = (isFollowed || state.stream) && !planned.compaction && turn.modelFailures === 0;
  using broadcast = isStreamed ? new Broadcast(store.liveText, state.id, turn.seq) : undefined;

  const startedAt = performance.now();
  const result = await models.call(model, { ...planned.request, abortSignal: halt.signal }, broadcast?.add);
  const durationMs = Math.round(performance.now() - startedAt);
  if ("failure" in result) return commandForFailure(situation, planned, result.failure, durationMs);
  const notes = usesMemory(situation, result.reply) ? await store.memory.visibleTo(state, MAX_NOTES) : [];
  return commandForReply(situation, planned, { result: result.reply, durationMs, notes });
}
