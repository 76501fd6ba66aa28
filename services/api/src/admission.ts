import { type Agent, type Budget, callId, digest, type Intent, mintTaskId, type TaskSpec } from "@rienda/core";
import type { Snapshot } from "@rienda/store";
import { newTrace } from "@rienda/telemetry";
import { z } from "zod";
import type { Api } from "./context.ts";
import { problem } from "./http/problems.ts";
import type { Handling } from "./http/route.ts";

export const admissionHeaders = z.object({
  "idempotency-key": z
    .string()
    .min(1)
    .max(255)
    .optional()
    .describe("Repeating it with the same body gives the same task."),
  traceparent: z.string().optional(),
});

type Particulars = Omit<TaskSpec, "id" | "owner" | "idempotency" | "trace"> & { call?: Omit<Intent, "toolCallId"> };

/** Creates a task, unless the request repeats an earlier one. A repeat is answered even if a new task would be refused. */
export async function admit(
  { api, caller, body, http }: Handling<unknown, unknown>,
  describe: () => Promise<Particulars>,
): Promise<Snapshot> {
  const { tasks, server } = api.store;
  const header = http.req.header("idempotency-key");
  const idempotency = header ? { key: digest([caller.name, header]), request: digest([http.req.path, body]) } : null;

  let snapshot = idempotency ? await tasks.readByKey(idempotency.key) : undefined;
  if (!snapshot) {
    const [{ call, ...particulars }, isFull] = await Promise.all([describe(), server.isNearlyFull()]);
    if (isFull) {
      throw problem(
        "store_full",
        "Redis is near its memory limit, so new tasks are refused while the running ones finish.",
        "Raise maxmemory, or export finished tasks and shorten `retention`.",
      );
    }
    const trace = newTrace(http.req.header("traceparent"));
    const id = mintTaskId();
    const intent = call && { ...call, toolCallId: callId(id, 0, 1) };
    snapshot = await tasks.create({ id, owner: caller.name, idempotency, trace, ...particulars }, intent);
  }
  if (snapshot.state.idempotency?.request !== idempotency?.request) {
    throw problem(
      "idempotency_conflict",
      `This Idempotency-Key was used for ${snapshot.state.id}, with another body.`,
      "Use a new key for a new request.",
    );
  }
  return snapshot;
}

export async function checkCostCap({ project, settings }: Api, agent: Agent, budget: Budget): Promise<void> {
  if (budget.costUsd === null) return;
  // Where only the orchestrator knows the default model, it makes this check itself.
  const models = [agent.model ?? settings.RIENDA_MODEL ?? [], agent.fallback].flat();
  const objection = await project.prices.objectionToCap(models);
  if (objection) throw objection;
}
