import { adopterIdOf, conflictOf, type EffectRecord } from "@rienda/core";
import { messageOf, RiendaError } from "@rienda/protocol";
import type { ResolutionRequest, ResolutionResult, ResolutionsRequest } from "@rienda/protocol/api";
import { findEffect, type NamedEffect } from "./effect-views.ts";
import { problem, refused } from "./http/problems.ts";

/** So many commits at a time leave the store room for other work. */
const AT_ONCE = 20;

/** Records what a person found, and gives the effect as it then stands. Every default of a resolution is set here. */
export async function resolveEffect(named: NamedEffect, request: ResolutionRequest): Promise<EffectRecord> {
  const { api, caller, id } = named;
  const effect = await findEffect(named);
  // A service that reports a refusal would only refuse again.
  const { outcome, result = null, note, doubtId = null, retry = effect.status !== "running" } = request;
  const finding = { outcome, result, retry, by: caller.name, note: note || null };
  const command = { type: "resolve" as const, effectId: id, doubtId, ...finding };
  const { tasks } = api.store;
  const executed = (await tasks.execute(effect.taskId, command)) ?? (await tasks.execute(adopterIdOf(effect), command));
  if (executed?.refusal?.code === "invalid_request") throw refused(executed.refusal);

  const current = await findEffect(named);
  const { resolution, status } = current;
  const isUndecided = status === "in_doubt" || conflictOf(current) !== undefined;
  const isRepeat = !isUndecided && resolution?.by === caller.name && resolution.outcome === outcome;
  if ((executed && !executed.refusal) || isRepeat) return current;
  if (executed?.refusal && (isUndecided || current.awaiting)) throw refused(executed.refusal);
  throw problem("effect_settled", `Effect ${id} is ${status}, not in doubt.`, "This resolution changed nothing.");
}

/** One refusal stops no other resolution. An outage fails the whole request, which is safe to send again. */
export async function resolveEach(
  { api, caller }: Omit<NamedEffect, "id">,
  { resolutions, note }: ResolutionsRequest,
): Promise<ResolutionResult[]> {
  for (const [id, named] of Map.groupBy(resolutions, (resolution) => resolution.id))
    if (named.length > 1)
      throw problem("repeated_effect", `The list names ${id} twice, so nothing was settled.`, "Name each effect once.");
  async function attempt({ id, ...request }: ResolutionsRequest["resolutions"][number]): Promise<ResolutionResult> {
    try {
      const { status } = await resolveEffect({ api, caller, id }, { ...request, note: request.note ?? note });
      return { id, status };
    } catch (error) {
      if (!(error instanceof RiendaError) || api.store.adapter.isUnavailable(error)) throw error;
      return { id, error: { code: error.code, message: messageOf(error) } };
    }
  }
  const results: ResolutionResult[] = [];
  for (let from = 0; from < resolutions.length; from += AT_ONCE)
    results.push(...(await Promise.all(resolutions.slice(from, from + AT_ONCE).map(attempt))));
  return results;
}
