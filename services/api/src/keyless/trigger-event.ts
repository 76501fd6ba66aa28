import { compileCondition } from "@rienda/core/cel";
import type { Trigger } from "@rienda/project";
import { TRIGGER_VARIABLES } from "@rienda/project";
import { messageOf } from "@rienda/protocol";
import type { Api } from "../context.ts";
import { problem, storeUnavailable } from "../http/problems.ts";
import type { HttpContext } from "../http/route.ts";
import { jsonResponse } from "../http/route.ts";
import { EventBytes } from "../triggers/event-bytes.ts";
import { eventIn } from "../triggers/event-content.ts";
import { withinInputLimit } from "../triggers/event-input.ts";
import { taskOfEvent } from "../triggers/event-task.ts";
import { eventTypeOf, type SeenEvent } from "../triggers/event-type.ts";
import { memoryScopeOf } from "../triggers/memory-scope.ts";
import { verifiedEventId } from "../triggers/signatures.ts";

const conditions = new WeakMap<Trigger, ReturnType<typeof compileCondition>>();

/** The 202 follows the task's commit, so a sender that has had it need never send the event again. */
export async function handleTriggerEvent(api: Api, http: HttpContext): Promise<Response> {
  const name = http.req.param("name") ?? "";
  const trigger = api.project.triggers.get(name);
  if (!trigger?.webhook)
    throw problem(
      "not_found",
      `No webhook is named ${JSON.stringify(name.slice(0, 100))}.`,
      "Check `triggers` in rienda.yaml.",
    );
  const { webhook } = trigger;
  using bytes = new EventBytes(api.settings);
  const request = { header: (header: string) => http.req.header(header), ...(await bytes.read(http.env.incoming)) };
  const eventId = verifiedEventId(webhook, request, Date.now());
  // GitHub sends a ping when the webhook is created. Nothing has happened yet.
  if (request.header("x-github-event") === "ping") return new Response(null, { status: 204 });

  const content = await eventIn(request.body, request.header("content-type") ?? "", api.settings);
  const seen = { event: content.data, eventType: eventTypeOf(webhook, request, content.data) };
  if (!isWanted(trigger, seen)) return new Response(null, { status: 204 });
  if (!api.store.isReady) throw storeUnavailable(api.store);
  const { data, files } = withinInputLimit(content);
  const firing = { traceparent: request.header("traceparent"), memoryScope: memoryScopeOf(trigger, seen), files };
  const id = await taskOfEvent(api, trigger, eventId, data, { ...firing, eventType: seen.eventType });
  return jsonResponse({ id }, 202);
}

/** An event that cannot be judged is refused rather than dropped, so that its sender keeps it. */
function isWanted(trigger: Trigger, seen: SeenEvent): boolean {
  if (trigger.when === undefined) return true;
  const condition = conditions.get(trigger) ?? compileCondition(trigger.when, TRIGGER_VARIABLES);
  conditions.set(trigger, condition);
  try {
    return condition(seen);
  } catch (error) {
    const remedy = "Guard a field that some events lack with has(), as in has(event.type) && ….";
    throw problem("condition_failed", `The trigger's \`when\` failed on this event: ${messageOf(error)}.`, remedy);
  }
}
