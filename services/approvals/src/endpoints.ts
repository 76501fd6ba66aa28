import { DECISION_PATH, LINKED_EVENTS, linkDecides, matchesAny } from "@rienda/core";
import { CONCLUDED } from "@rienda/engine";
import { sendWebhook } from "@rienda/notify";
import type { Receivers, WebhookConfig } from "@rienda/project";
import type { JsonObject } from "@rienda/protocol";
import type { ApprovalView } from "@rienda/protocol/api";
import { emailEndpoint } from "./email.ts";
import { type Endpoint, idOf, type Sending } from "./endpoint.ts";
import { SlackEndpoint } from "./slack.ts";

export function endpointsOf({ webhooks, slack, email }: Receivers, sending: Sending): Endpoint[] {
  const ofWebhooks = webhooks.map((webhook, index) => {
    const twinsBefore = webhooks.slice(0, index).filter(({ url }) => url === webhook.url).length;
    return webhookEndpoint(webhook, idOf(webhook.url, twinsBefore), sending);
  });
  return [
    ...ofWebhooks,
    ...(slack ? [new SlackEndpoint(slack, sending)] : []),
    ...(email ? [emailEndpoint(email, sending)] : []),
  ];
}

function webhookEndpoint(webhook: WebhookConfig, id: string, { store, publicUrl, timeoutMs }: Sending): Endpoint {
  return {
    id,
    target: new URL(webhook.url).origin,
    concurrency: 16,
    wants: (type) => type !== CONCLUDED && matchesAny(webhook.events, type),
    async send({ id: messageId, type, timestamp, subject, data }) {
      // The link is added only here, so that the stored delivery never holds it.
      const token =
        webhook.canDecide &&
        LINKED_EVENTS.includes(type) &&
        takesLink(data as ApprovalView) &&
        (await store.decisionLinks.tokenFor(subject, webhook.secret.join(" ")));
      const link = token && { decisionUrl: `${publicUrl}${DECISION_PATH}/${token}` };
      return sendWebhook(
        webhook,
        messageId,
        { type, timestamp, data: { ...(data as JsonObject), ...link } },
        timeoutMs,
      );
    },
  };
}

/** A delivery that format 1 stored has no `needs`, only the groups and the quorum of its one rule. */
function takesLink({ needs, approvers, quorum }: ApprovalView): boolean {
  return linkDecides(needs ?? [{ approvers, quorum }], approvers);
}
