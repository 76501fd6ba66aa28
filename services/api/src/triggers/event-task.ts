import { TaskDeleted } from "@rienda/engine";
import type { Trigger } from "@rienda/project";
import { digest, type Json } from "@rienda/protocol";
import type { Api } from "../context.ts";
import { problem } from "../http/problems.ts";
import { type Firing, fire } from "./firing.ts";

/** Bounds the tasks that someone can start by replaying one captured request under other types. */
const MAX_TYPES_OF_BODY = 8;

/** Shopify and WooCommerce send one body for several types of event. GitHub never does, and the others sign an id. */
function mayReuseBodies({ webhook }: Trigger): boolean {
  return webhook?.signature === "hmac" && !webhook.idHeader;
}

/** The hash of the type of a task's event. It is stored apart, because an event is still recognised once its task is deleted. */
async function typeHashOf({ store }: Api, id: string, eventType: string | undefined): Promise<string | undefined> {
  const { documents } = store.adapter;
  if (eventType === undefined) return documents.get("event-type", id);
  await documents.write([{ kind: "event-type", id, text: digest(eventType), onlyIfNew: true }]);
  return digest(eventType);
}

/**
 * The id of the event's task, which is an earlier one if the event is a repeat. An earlier body with another type may be
 * a new event or a replay, because the type is not signed. So it gets a task, and people decide on that task's effects.
 */
export async function taskOfEvent(
  api: Api,
  trigger: Trigger,
  eventId: string,
  input: Json,
  firing: Firing,
): Promise<string> {
  let mayReplay: string | undefined;
  for (let nth = 1; nth <= MAX_TYPES_OF_BODY; nth++) {
    const occasion = nth === 1 ? ["event", eventId] : ["event", eventId, nth];
    const accepted = await fire(api, trigger, occasion, input, { ...firing, ...(mayReplay && { mayReplay }) }).catch(
      TaskDeleted.taskIdIn,
    );
    const id = typeof accepted === "string" ? accepted : accepted.state.id;
    if (!mayReuseBodies(trigger) || !firing.eventType) return id;
    const type = await typeHashOf(api, id, typeof accepted === "string" ? undefined : accepted.state.eventType);
    if (type === undefined || type === digest(firing.eventType)) return id;
    mayReplay ??= id;
  }
  throw problem(
    "idempotency_conflict",
    `This body has already come with ${MAX_TYPES_OF_BODY} other types, first for ${mayReplay}.`,
    "If the sender reuses bodies, set the trigger's `idHeader`.",
  );
}
