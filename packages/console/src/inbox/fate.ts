import type { ApprovalView } from "@rienda/protocol/api";
import { type Fate, fateOf, sequelOf } from "@rienda/protocol/review/standing";
import { type Page, withQuery } from "../api/client.ts";
import { useResource } from "../api/queries.ts";

/** Follows a settled request until its call has ended or people are asked about it again. */
export function useFate(approval: ApprovalView): { fate: Fate | undefined; sequel: ApprovalView | undefined } {
  const { id, toolCallId, status } = approval;
  const latest = (ofCall: ApprovalView[]): ApprovalView => ofCall.find((other) => other.id === id) ?? approval;
  const { data: page } = useResource<Page<ApprovalView>>(withQuery("/approvals", { toolCallId }), {
    enabled: (status === "approved" || status === "cancelled") && !approval.outcome,
    live: ({ data }) => status === "approved" && !latest(data).outcome && !sequelOf(approval, data),
  });
  const ofCall = page?.data ?? [];
  const sequel = sequelOf(approval, ofCall);
  return { fate: fateOf({ ...approval, outcome: approval.outcome ?? latest(ofCall).outcome }, sequel), sequel };
}
