import { isFinal, type TaskState, waitOf } from "@rienda/core";
import { TaskDeleted } from "@rienda/engine";
import { digest, type JsonObject, type TaskEvent } from "@rienda/protocol";
import { narrate } from "@rienda/protocol/narrate";
import { Story } from "@rienda/protocol/story";
import { follow } from "../following.ts";
import type { Handling } from "../http/route.ts";
import { type Accepted, accept, directCall, requireEnabled } from "../intake.ts";
import { findTool } from "../lookup.ts";

const PROGRESS_MS = 5000;
/** An uncollected result is out of date after this, unless an effect may lie behind it. */
const FRESH_MS = 10 * 60_000;
/** A client's retry can overtake its own cancellation by this much. */
const RACE_MS = 1000;
const NOTHING_RAN = ["rejected", "denied", "expired", "invalid_args", "policy_error", "unknown_tool"];

export interface GatewayCall {
  tool: string;
  args: JsonObject;
  metadata: JsonObject | undefined;
  isRead: boolean;
  /** The client's own. With it, Rienda need not guess which calls are repeats. */
  idempotencyKey: string | undefined;
  traceparent: string | undefined;
  /** Names the request for a later `notifications/cancelled`. */
  request: string;
  signal: AbortSignal;
  onProgress(message: string): Promise<void>;
}

export interface Answered {
  state: TaskState;
  /** The result is that of an earlier call, and its client may not be expecting that. */
  isShared: boolean;
}

function isOld({ finishedAt }: TaskState, now: number): boolean {
  return finishedAt !== null && now - finishedAt > FRESH_MS;
}

async function join({ api, caller }: Handling<unknown, unknown>, call: GatewayCall): Promise<Accepted> {
  const request = digest([call.tool, call.args, ...(call.metadata ? [call.metadata] : [])]);
  const key = digest(["gateway", caller.name, call.idempotencyKey ?? [request]]);
  const applicant = { api, caller, idempotency: { key, request }, traceparent: call.traceparent };
  const { gatewayWaits, tasks } = api.store;
  const start = (): Promise<Accepted> =>
    accept(applicant, async () => {
      const tool = requireEnabled(await findTool(api, caller, call.tool));
      const mayRepeat = call.idempotencyKey || call.isRead ? undefined : await gatewayWaits.deliveredFor(key);
      return {
        ...directCall(tool, call.args, call.metadata ?? {}),
        fromGateway: true,
        ...(mayRepeat && { mayRepeat }),
      };
    });
  const accepted = await start().catch(async (error: unknown) => {
    if (call.idempotencyKey) throw error;
    // Nobody collected the result before its task was deleted. Saying so takes the place of that result.
    const taskId = TaskDeleted.taskIdIn(error);
    await tasks.freeKeyOfDeleted(taskId, key);
    throw new TaskDeleted(taskId, "Call again if you meant it to.");
  });
  const { state } = accepted;
  const changedNothing = call.isRead || NOTHING_RAN.includes(state.error?.code ?? "");
  if (call.idempotencyKey || !changedNothing || !isOld(state, accepted.now)) return accepted;
  await gatewayWaits.release(state, call.isRead);
  return start();
}

/**
 * Runs a direct call, and waits for its end. Until every client that asked has been handed the result, the same call by
 * the same key joins it. That holds while the first still seems to wait, too: a proxy can hide that it has left.
 */
export async function callAndWait(handling: Handling<unknown, unknown>, call: GatewayCall): Promise<Answered> {
  const { gatewayWaits } = handling.api.store;
  const startedAt = Date.now();
  let { state, isRepeat, now: joinedAt } = await join(handling, call);
  await gatewayWaits.startWaiting(call.request, state.id);
  for await (const news of follow(handling, state.id, { everyMs: PROGRESS_MS })) {
    if ("delta" in news) continue;
    ({ state } = news);
    for (const message of news.events.flatMap(milestoneOf)) await call.onProgress(message);
    if (!isFinal(state)) await call.onProgress(standingOf(state));
  }

  if (!isFinal(state) || call.signal.aborted || handling.http.req.raw.signal.aborted) {
    await gatewayWaits.giveUp(call.request, Date.now(), state.id);
    return { state, isShared: false };
  }
  // A 2025 client gives up in a request of its own, which may reach another replica, and leaves this one open.
  const { wasWanted, givenUpAt } = await gatewayWaits.stopWaiting(call.request, state.id);
  const isOwedToAnother = givenUpAt !== null && givenUpAt > startedAt + RACE_MS;
  // Should this fail, the next such call gets this result again, which is the safe side.
  if (wasWanted && !isOwedToAnother && !call.idempotencyKey)
    await gatewayWaits.release(state, call.isRead).catch(() => {});
  return { state, isShared: isRepeat && !call.idempotencyKey && (givenUpAt === null || isOld(state, joinedAt)) };
}

function milestoneOf(event: TaskEvent): string[] {
  if (event.type === "task.created") return [`Accepted as ${event.data.id}.`];
  if (event.type !== "call.judged" && event.type !== "effect.claimed") return [];
  const told = narrate(event, new Story().contextOf(event));
  return told ? [`${told.title}. ${told.text ?? ""}`.trim()] : [];
}

function standingOf(state: TaskState): string {
  const [wait] = state.calls.flatMap((call) => waitOf(state, call) ?? []);
  if (state.awaitedPlace) return `Waiting for a place in the quota ${state.awaitedPlace.quota}.`;
  if (!wait) return "Working.";
  if (wait.type === "pause") return `Waiting for an operator to end ${wait.id}.`;
  if (wait.type === "callback") return "Waiting for the outside service to report the result.";
  if (wait.type === "tool") return `Waiting for the tool ${wait.id} to load.`;
  return wait.type === "effect"
    ? `Waiting for the outcome of ${wait.id}, which is in doubt or not reported yet.`
    : `Waiting for a person to decide ${wait.id}.`;
}
