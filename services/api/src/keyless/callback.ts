import type { CallbackOutcome, CommandOf, TaskState } from "@rienda/core";
import {
  adopterIdOf,
  adopterOf,
  callbackIdOfToken,
  callbackIdsOf,
  contradictsLedger,
  effectIdOfCallback,
  effectOfRecord,
  isCallbackEvent,
  taskIdOf,
} from "@rienda/core";
import { compileSchema } from "@rienda/core/json-schema";
import type { Snapshot } from "@rienda/engine";
import type { Json } from "@rienda/protocol";
import { digest, storable } from "@rienda/protocol";
import { callbackSchema } from "@rienda/protocol/api";
import { givesWayToRemoval } from "@rienda/records";
import { newTrace } from "@rienda/telemetry";
import type { Api } from "../context.ts";
import { readJsonBody, validated } from "../http/body.ts";
import { notFound, problem, refused, storeUnavailable } from "../http/problems.ts";
import type { HttpContext } from "../http/route.ts";
import { jsonResponse } from "../http/route.ts";

type CallBack = CommandOf<"callBack">;

/** Takes the result of a call from whoever has its `callbackUrl`. The answer tells them nothing of the task. */
export async function handleCallback(api: Api, http: HttpContext): Promise<Response> {
  const { store, settings } = api;
  if (!store.isReady) throw storeUnavailable(store);
  const callbackId = callbackIdOfToken(await store.installationSecret(), http.req.param("token") ?? "");
  const taskId = callbackId?.startsWith("cb_") ? taskIdOf(callbackId) : undefined;
  if (!callbackId || !taskId) throw problem("not_found", "This URL is not valid.", "Check that all of it was copied.");
  const { result = null, error = null } = validated(
    callbackSchema,
    await readJsonBody(http.env.incoming, settings),
    "body",
  );

  const body = digest(error === null ? { result } : { error });
  // Retention can delete the task at any point of this, and the callback then starts again without it.
  for (let isTaken = false; !isTaken; ) {
    const own = await store.tasks.read(taskId);
    const outcome: CallbackOutcome =
      error === null
        ? await returned(api, own?.state, callbackId, result)
        : { kind: "refused", message: error.toWellFormed() };
    const command = { type: "callBack" as const, callbackId, body, outcome };
    const snapshot = own ?? (await adopterFor(api, command, http.req.header("traceparent")));
    isTaken = !snapshot || (await hear(api, snapshot, command));
  }
  return jsonResponse({ id: callbackId });
}

/** The task that stands in for a deleted one. Gives `undefined` if the callback agrees with the ledger, and needs none. */
async function adopterFor({ store, log }: Api, command: CallBack, traceparent?: string): Promise<Snapshot | undefined> {
  const effectId = effectIdOfCallback(command.callbackId);
  const effect = await store.records.get("effects", effectId);
  if (!effect || effect.erased) {
    log.warn(
      { effectId, outcome: command.outcome.kind },
      "A callback came for a call that is no longer in the ledger.",
    );
    throw notFound("callback", command.callbackId);
  }
  if (!callbackIdsOf(effect).includes(command.callbackId)) throw notFound("callback", command.callbackId);
  if (!contradictsLedger(effect, command)) return undefined;
  const adopter = await store.tasks.create(adopterOf(effect, newTrace(traceparent)));
  if (await givesWayToRemoval(store, adopter.state, effectId))
    throw problem("store_unavailable", "This call's record is being changed.", "Send the callback again in a minute.");
  return adopter;
}

/** Gives `false` if the task has been deleted, or no longer holds the effect. Throws if the callback is refused. */
async function hear(api: Api, snapshot: Snapshot, command: CallBack): Promise<boolean> {
  const executed = await api.store.tasks.execute(snapshot.state.id, command, snapshot);
  if (!executed?.refusal) return executed !== undefined;
  const reception = await hearAgain(api, snapshot.state, command);
  if (reception === "refused") throw refused(executed.refusal);
  return reception === "welcome";
}

/** The tool's outputSchema is about this value, since all that its `execute` returns is progress. */
async function returned(
  { store }: Api,
  state: TaskState | undefined,
  callbackId: string,
  result: Json,
): Promise<CallbackOutcome> {
  const contract = state?.calls.find(({ callback }) => callback?.id === callbackId)?.judgement?.contract;
  const schema = contract && (await store.catalog.contract(contract))?.outputSchema;
  return { kind: "returned", value: storable(result), flaw: schema ? compileSchema(schema)(result) : undefined };
}

/**
 * Takes a callback whose call has ended. It is welcome if it repeats an earlier one, if it is the first and confirms what
 * `reconcile` or an operator has said, or if it contradicts the ledger and so opens a conflict.
 */
async function hearAgain(
  { store }: Api,
  { id: taskId, adopts }: TaskState,
  command: CallBack,
): Promise<"welcome" | "refused" | "moved"> {
  for (;;) {
    const { events } = await store.tasks.journal(taskId);
    if (events.length === 0) return "moved";
    const own = events.filter(isCallbackEvent).filter(({ data }) => data.callbackId === command.callbackId);
    const bodies = own.flatMap((event) => (event.type === "callback.received" ? event.data.body : []));
    if (bodies.includes(command.body)) return "welcome";
    const record = (own[0] || adopts) && (await store.records.get("effects", effectIdOfCallback(command.callbackId)));
    if (adopts && (!record || record.erased || adopterIdOf(record) !== taskId)) return "moved";
    if (!record) return "refused";
    const settled = { effect: effectOfRecord(record), readAt: events.at(-1)?.seq ?? 0 };
    const executed = await store.tasks.execute(taskId, { ...command, settled });
    if (!executed?.refusal) return executed ? "welcome" : "moved";
    // If the task has moved on since the record was read, the record may be out of date.
    if (executed.state.seq !== settled.readAt) continue;
    const confirms = bodies.length === 0 && record.status === (command.outcome.kind === "returned" ? "done" : "failed");
    return confirms ? "welcome" : "refused";
  }
}
