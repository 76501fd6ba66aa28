import {
  type EffectRecord,
  isOpen,
  keyFreeingOf,
  ledgerKey,
  originalToolOf,
  stemmingFrom,
  subjectOfRecord,
  undoingOf,
  undoOf,
  unlessExpired,
} from "@rienda/core";
import { type CatalogTool, digest } from "@rienda/protocol";
import { keyFreeingSchema, taskSchema, undoRequestSchema } from "@rienda/protocol/api";
import { z } from "zod";
import { type Admitted, type Applicant, admit, directCall, requireEnabled } from "../admission.ts";
import { findEffect, obstacleToUndo, viewOfEffect } from "../effect-views.ts";
import { problem } from "../http/problems.ts";
import { type Handling, type Route, route, waitQuery } from "../http/route.ts";
import { answerWithTask } from "../task-views.ts";

/** Whoever asks, and however often, there is one task at a time for this key. One that came to nothing makes way. */
async function admitOnce(
  { api, caller, http }: Handling<unknown, unknown>,
  key: string,
  describe: Parameters<typeof admit>[1],
): Promise<Admitted> {
  const idempotency = { key: digest([key]), request: "" };
  const applicant: Applicant = { api, caller, idempotency, traceparent: http.req.header("traceparent") };
  const admitted = await admit(applicant, describe);
  const { status, effects } = admitted.state;
  const cameToNothing = (status === "failed" || status === "cancelled") && !effects.some(isOpen);
  if (!admitted.isRepeat || !cameToNothing) return admitted;
  await api.store.tasks.freeIdempotencyKey(admitted.state);
  return admit(applicant, describe);
}

/** Whoever repeats another's request has asked for it too, and so cannot approve it. */
async function withAsker({ api, caller }: Handling<unknown, unknown>, admitted: Admitted): Promise<Admitted> {
  if (!admitted.isRepeat) return admitted;
  const executed = await api.store.tasks.execute(admitted.state.id, { type: "askAgain", by: caller.name });
  return { ...admitted, ...executed };
}

async function heldKeyOf(
  { api }: Handling<unknown, unknown>,
  { id, tool, key, status }: EffectRecord,
): Promise<string> {
  const name = key === null ? undefined : ledgerKey(tool, key);
  const { tasks } = api.store.adapter;
  const holder =
    name && unlessExpired((await tasks.look({ keys: [name] })).holders.get(name), (await tasks.read("")).now);
  const isHeld = holder && holder.effectId === id;
  if (key !== null && status === "done" && isHeld && originalToolOf(tool) === tool) return key;
  throw status === "running" || status === "in_doubt"
    ? problem("key_not_held", `Effect ${id} is not done yet.`, "Wait for it to end, or resolve its doubt.")
    : problem(
        "key_not_held",
        `Effect ${id} holds no key of a tool.`,
        "Nothing of it stops that tool from running again.",
      );
}

export const undoRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/v1/effects/{id}/undo",
      operationId: "undoEffect",
      summary: "Take a done effect back, through its tool's undo",
      roles: ["operator"],
      status: 202,
      query: waitQuery,
      body: undoRequestSchema,
      response: taskSchema,
    },
    async (handling) => {
      const { note, releaseKey = false } = handling.body;
      const effect = await findEffect(handling);
      const { tool: name, key } = undoOf(effect);
      const admitted = await admitOnce(handling, key, async () => {
        const tool = (await handling.api.store.catalog.tools()).tools.get(effect.tool);
        const obstacle = obstacleToUndo(effect, tool);
        if (obstacle) throw problem("not_undoable", ...obstacle);
        const served = requireEnabled(tool as CatalogTool);
        const undoes = undoingOf(effect, { note: note || null, releaseKey });
        return {
          ...directCall({ ...served, name }, effect.args, effect.metadata),
          ...stemmingFrom(subjectOfRecord(effect)),
          undoes,
        };
      });
      return answerWithTask(handling, await withAsker(handling, admitted));
    },
  ),

  route(
    {
      method: "delete",
      path: "/v1/effects/{id}/key",
      operationId: "freeKey",
      summary: "Free the key of a done effect that was reversed outside Rienda",
      roles: [],
      status: 204,
      body: keyFreeingSchema,
      response: z.void(),
    },
    async (handling) => {
      const { note } = handling.body;
      const effect = await findEffect(handling);
      if ((await viewOfEffect(handling.api, effect)).keyFreed) return;
      const { id: effectId, tool, metadata } = effect;
      const freeing = keyFreeingOf(effect);
      const { state } = await admitOnce(handling, freeing.key, async () => ({
        ...directCall({ name: freeing.tool, pool: effect.pool, timeoutMs: 0 }, { effectId, note }, metadata),
        ...stemmingFrom(subjectOfRecord(effect)),
        frees: { effectId, tool, key: await heldKeyOf(handling, effect), note },
      }));
      if (state.error) throw problem("key_not_held", state.error.message, "Read it to see where it stands.");
    },
  ),
];
