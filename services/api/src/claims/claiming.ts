import { claimPrefixOf, claimView, type GuardedPast, guardedPastOf, isFinal, type TaskState } from "@rienda/core";
import { type Asking, askForClaim, firstJudging, reportClaim, type Snapshot, TaskDeleted } from "@rienda/engine";
import { channels } from "@rienda/engine/ports";
import {
  canonicalJson,
  clip,
  DEFAULT_POOL,
  digest,
  type JsonObject,
  type RunOutcome,
  storable,
} from "@rienda/protocol";
import type { ClaimReport, ClaimRequest, ClaimView } from "@rienda/protocol/api";
import { confirmAccess } from "../access/authentication.ts";
import type { Api } from "../context.ts";
import { notFound, problem } from "../http/problems.ts";
import type { Handling } from "../http/route.ts";
import { type Accepted, accept, applicantOf, directCall } from "../intake.ts";
import { requireToolInReach } from "../lookup.ts";
import { findTask, requireCommand } from "../task-views.ts";
import { watch } from "../watching.ts";
import { rulesOf } from "./published-policy.ts";

type Claiming = Handling<{ wait: number }, ClaimRequest>;

const LONGEST_ERROR = 4000;

async function pastOf({ store }: Api, { id, seq }: TaskState): Promise<GuardedPast> {
  return guardedPastOf((await store.tasks.journal(id, 0, seq)).events);
}

/** The state has all that is needed while the call is open, so only an ended call costs a read of its journal. */
async function viewOf(api: Api, state: TaskState, mayRun = false): Promise<ClaimView> {
  const [call] = state.calls;
  if (call) return claimView(state, { args: call.args, mayRun, hasOwnResult: false });
  const { versions, hasOwnResult } = await pastOf(api, state);
  return claimView(state, { args: versions.at(-1) ?? {}, mayRun, hasOwnResult });
}

async function acceptClaim(handling: Claiming): Promise<{ asking: Asking; accepted: Accepted }> {
  const { api, caller, body: request } = handling;
  const { tool, args, metadata = {}, timeout: timeoutMs, runId } = request;
  requireToolInReach(caller, tool);
  const { tools, policy } = await api.store.catalog.tools();
  const asking = { store: api.store, rules: rulesOf(policy), request };
  // A repeat has another token and fresh facts, and after an edit other arguments, so only the tool is compared here.
  const accepted = await accept(applicantOf({ ...handling, body: { tool } }), async () => {
    if (tools.has(tool))
      throw problem("tool_exists", `${tool} is one of the project's tools.`, "Give the function another name.");
    return {
      ...directCall({ name: tool, pool: DEFAULT_POOL, timeoutMs }, args, metadata),
      guarded: true,
      ...(runId && { runId: digest(runId) }),
      // A read has no claim to be recognised by, so it is judged by the step that tells its caller to run.
      ...(request.effect !== "read" && { first: (spec, intent, now) => firstJudging(asking, spec, intent, now) }),
    };
  });
  if (accepted.isRepeat) await requireSameCall(api, accepted.state, args);
  return { asking, accepted };
}

/** A framework can give one id to two calls. The second must not be told the result of the first, or run on its approval. */
async function requireSameCall(api: Api, state: TaskState, args: JsonObject): Promise<void> {
  const isSame = (other: JsonObject): boolean => canonicalJson(other) === canonicalJson(args);
  if (state.calls.some((call) => isSame(call.args)) || (await pastOf(api, state)).versions.some(isSame)) return;
  throw problem(
    "idempotency_conflict",
    `This Idempotency-Key names ${state.id}, a call with other arguments.`,
    "Give each call its own key, made of the run's or thread's id and the call's id.",
  );
}

/** Answers a request for a claim. A call whose task has been deleted is answered from the ledger, if that can tell. */
export async function claim(handling: Claiming): Promise<ClaimView> {
  const { api, body } = handling;
  try {
    return await claimOrWait(handling);
  } catch (error) {
    const taskId = TaskDeleted.taskIdIn(error);
    const [effect] = (await api.store.records.ofTask(taskId)).effects;
    const isSame = effect?.tool === body.tool && canonicalJson(effect.args) === canonicalJson(body.args);
    if (!isSame || effect.erased || effect.status !== "done") throw error;
    return { taskId, args: body.args, waitingOn: [], status: "done", result: effect.result, duplicate: false };
  }
}

/** Holds the answer for `?wait` while only others can move the call. */
async function claimOrWait(handling: Claiming): Promise<ClaimView> {
  const { api, query, body, http } = handling;
  const deadline = performance.now() + query.wait * 1000;
  const { asking, accepted } = await acceptClaim(handling);
  let { snapshot, mayRun } = await askForClaim(asking, accepted);
  const isForOthers = ({ state }: Snapshot): boolean => !isFinal(state) && state.calls[0]?.phase !== "offered";
  if (mayRun || query.wait === 0 || !isForOthers(snapshot)) return viewOf(api, snapshot.state, mayRun);

  using watcher = await watch(api, channels.task(snapshot.state.id), http.req.raw.signal);
  for (;;) {
    const stored = await api.store.tasks.read(snapshot.state.id);
    // The store may have lost history. The caller is told to wait, so it asks again, as it does after any outage.
    if (!stored) return viewOf(api, snapshot.state);
    snapshot = stored;
    // Facts have aged during the wait, so a caller that has any must look them up and ask again.
    if ((body.facts ?? null) === null && !watcher.hasEnded) {
      const rules = rulesOf((await api.store.catalog.tools(snapshot.configVersion)).policy);
      ({ snapshot, mayRun } = await askForClaim({ ...asking, rules }, snapshot));
    }
    const left = deadline - performance.now();
    if (mayRun || !isForOthers(snapshot) || left <= 0 || watcher.hasEnded) return viewOf(api, snapshot.state, mayRun);
    await watcher.next(left);
    await confirmAccess(handling);
  }
}

function outcomeOf({ result = null, error, unknown }: ClaimReport): RunOutcome {
  const failure = error ?? (unknown === true ? "The caller does not know whether it happened." : unknown);
  if (!failure) return { kind: "returned", value: storable(result) };
  return {
    kind: "threw",
    message: clip(failure, LONGEST_ERROR).toWellFormed(),
    harmless: Boolean(error),
    retryable: false,
  };
}

/** Takes the caller's word on how its function ended. A repeat changes nothing, and gets the same answer. */
export async function report(handling: Handling<unknown, ClaimReport>): Promise<ClaimView> {
  const { api, id, body } = handling;
  const snapshot = await findTask(handling, id);
  if (!snapshot.state.guarded)
    throw notFound("guarded call", id, "Give the taskId that POST /v1/claims answered with.");
  requireCommand(handling, snapshot);
  const [call] = snapshot.state.calls;
  const reported = await reportClaim(api.store, snapshot, body.token, outcomeOf(body));
  if (reported && call) return claimView(reported.state, { args: call.args, mayRun: false, hasOwnResult: true });
  if (reported) return viewOf(api, reported.state);

  const { claimTokens, wasRead } = await pastOf(api, snapshot.state);
  const isRepeat = wasRead ? !call : claimTokens.some((token) => token.startsWith(claimPrefixOf(body.token)));
  if (!isRepeat) {
    api.log.error(
      { taskId: id },
      "A caller reported on a claim that the store does not have. Check the outside system.",
    );
    throw problem(
      "claim_not_held",
      `This token has no claim in ${id}, so the report was not recorded.`,
      "Report with the token that was told to run. If this is that token, the store has lost history: tell an operator what the function did.",
    );
  }
  // The answer acknowledges the earlier report, which a plain read could show before it is durable.
  return viewOf(api, ((await api.store.tasks.readDurably(id)) ?? snapshot).state);
}
