import { TaskDeleted } from "@rienda/engine";
import type { Trigger } from "@rienda/project";
import type { Json } from "@rienda/protocol";
import type { Api } from "../context.ts";
import { problem } from "../http/problems.ts";
import { type Firing, fire } from "./firing.ts";

/** Bounds the tasks that someone can start by replaying one captured request under other types. */
const MAX_TYPES_OF_BODY = 8;

/** Shopify and WooCommerce send one body for several types of event. GitHub never does, and the others sign an id. */
function mayReuseBodies({ webhook }: Trigger): boolean {
  return webhook?.signature === "hmac" && !webhook.idHeader;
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
    if (typeof accepted === "string") return accepted;
    const { id, eventType } = accepted.state;
    const isOtherType = eventType && firing.eventType && eventType !== firing.eventType;
    if (!isOtherType || !mayReuseBodies(trigger)) return id;
    mayReplay ??= id;
  }
  throw problem(
    "idempotency_conflict",
    `This body has already come with ${MAX_TYPES_OF_BODY} other types, first for ${mayReplay}.`,
    "If the sender reuses bodies, set the trigger's `idHeader`.",
  );
}
