import { digest, isFinal, type JsonObject, type TaskEvent, type TaskState, waitOf } from "@rienda/core";
import { admitCall } from "../admission.ts";
import { follow } from "../following.ts";
import type { Handling } from "../http/route.ts";

const PROGRESS_MS = 5000;
/** A read's result that nobody collected is out of date after this. An effect's is kept as long as its task. */
const READ_KEPT_MS = 10 * 60_000;

export interface GatewayCall {
  tool: string;
  args: JsonObject;
  isRead: boolean;
  /** The client's own. With it, Rienda need not guess which calls are repeats. */
  idempotencyKey: string | undefined;
  traceparent: string | undefined;
  /** Names the request for a later `notifications/cancelled`. */
  request: string;
  signal: AbortSignal;
  onProgress(message: string): Promise<void>;
}

/**
 * Runs a direct call, and waits for its end. Until its result has been handed to a client that still wanted it,
 * the same call by the same key joins it instead of starting another.
 */
export async function callAndWait(handling: Handling<unknown, unknown>, call: GatewayCall): Promise<TaskState> {
  const { api, caller } = handling;
  const { rejoining } = api.store;
  const request = digest([call.tool, call.args]);
  const idempotency = {
    key: digest(["gateway", caller.name, call.idempotencyKey ?? null, call.idempotencyKey ? null : request]),
    request,
  };
  const admit = async (): Promise<TaskState> =>
    (await admitCall({ api, caller, idempotency, traceparent: call.traceparent }, call.tool, call.args)).state;

  let state = await admit();
  if (call.isRead && !call.idempotencyKey && Date.now() - (state.finishedAt ?? Date.now()) > READ_KEPT_MS) {
    await rejoining.release(state);
    state = await admit();
  }
  let wasGivenUp = false;
  for await (const news of follow(handling, state.id, { everyMs: PROGRESS_MS })) {
    if ("delta" in news) continue;
    ({ state } = news);
    // A 2025 client gives up in a request of its own, which may reach another replica, and leaves this one open.
    wasGivenUp ||= await rejoining.wasGivenUp(call.request).catch(() => isFinal(news.state));
    for (const message of news.events.flatMap(milestoneOf)) await call.onProgress(message);
    if (!isFinal(state)) await call.onProgress(standingOf(state));
  }
  const isWanted = !wasGivenUp && !call.signal.aborted && !handling.http.req.raw.signal.aborted;
  // Should this fail, the next such call gets this result again, which is the safe side.
  if (isFinal(state) && isWanted && !call.idempotencyKey) await rejoining.release(state).catch(() => {});
  return state;
}

function milestoneOf(event: TaskEvent): string[] {
  if (event.type === "task.created") return [`Accepted as ${event.data.id}.`];
  if (event.type === "call.judged")
    return [`The verdict is ${event.data.verdict.decision}. ${event.data.verdict.reason}`];
  return event.type === "effect.claimed" ? [`Started, approved by ${event.data.approvedBy}.`] : [];
}

function standingOf(state: TaskState): string {
  const [wait] = state.calls.flatMap((call) => waitOf(state, call) ?? []);
  if (!wait) return "Working.";
  return wait.type === "effect"
    ? `Waiting for a person to settle ${wait.id}, whose outcome is in doubt.`
    : `Waiting for a person to decide ${wait.id}.`;
}
