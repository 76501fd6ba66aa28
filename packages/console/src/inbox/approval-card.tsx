import { SimpleGrid, Stack, Text } from "@mantine/core";
import type { ApprovalView, VoteRequest } from "@rienda/core/api";
import type { ReactNode } from "react";
import { useCaller } from "../api/caller.ts";
import { rienda } from "../api/client.ts";
import { useAction } from "../api/queries.ts";
import { Captioned } from "../ui/layout.tsx";
import { Failure, Notice } from "../ui/states.tsx";
import { EffectTag } from "../ui/tags.tsx";
import { Ago, TimeLeft } from "../ui/time.tsx";
import { Fields, Foreign, Rows } from "../ui/values.tsx";
import { Card } from "./card.tsx";
import { Decision } from "./decision.tsx";

function Outcome({ approval: { status, decisions }, isMine }: { approval: ApprovalView; isMine: boolean }): ReactNode {
  if (status === "expired") return <Notice tone="neutral" title="Nobody decided in time, so the call did not run." />;
  if (status === "cancelled")
    return <Notice tone="neutral" title="This request was withdrawn. It needs no decision." />;
  const title = isMine ? `You ${status} this.` : `${decisions.at(-1)?.by} already ${status} this.`;
  return <Notice tone={isMine && status === "approved" ? "good" : "info"} title={title} />;
}

export function ApprovalCard({ approval }: { approval: ApprovalView }): ReactNode {
  const { id, tool, facts, args, reason, decisions, approvers, quorum, expiresAt, metadata } = approval;
  const caller = useCaller();
  const vote = useAction((body: VoteRequest) => rienda().approvals.decide(id, body));
  const isPending = approval.status === "pending";
  const lastEdit = decisions.findLastIndex((decision) => decision.args);
  const inFavour = new Set(
    decisions
      .slice(Math.max(0, lastEdit))
      .filter(({ decision }) => decision === "approve")
      .map(({ by }) => by),
  );

  const footer = !isPending ? (
    <Outcome approval={approval} isMine={decisions.at(-1)?.by === caller.name} />
  ) : caller.may("approver") ? (
    <Stack gap="sm">
      <Failure error={vote.error} />
      <Decision
        approval={approval}
        isSending={vote.isPending}
        hasVoted={inFavour.has(caller.name)}
        onVote={vote.mutate}
      />
    </Stack>
  ) : (
    <Text size="sm" c="dimmed">
      Deciding here takes a key with the approver role.
    </Text>
  );

  const votes = decisions.map(({ by, decision, note, at, args: edit }, index) => (
    <div key={`${by} ${at}`}>
      <Foreign>{`${by} ${decision === "reject" ? "rejected" : edit ? "edited and approved" : "approved"} `}</Foreign>
      <Ago at={at} />
      {index < lastEdit && " (before the edit; no longer counts)"}
      {note && <Foreign>{`: ${note}`}</Foreign>}
    </div>
  ));

  return (
    <Card request={approval} title={tool} tags={<EffectTag effect={approval.effect} />} footer={footer}>
      <SimpleGrid type="container" cols={{ base: 1, "640px": 2 }} spacing="sm">
        <Captioned className="facts" caption="Looked up by the tool">
          {facts === null ? (
            <Text size="sm">This tool looks nothing up. Check the arguments yourself.</Text>
          ) : (
            <Fields value={facts} />
          )}
        </Captioned>
        <Captioned
          className="claims"
          caption={
            lastEdit >= 0
              ? "Arguments, as edited by a reviewer"
              : `The ${approval.agent ? "agent" : "caller"}'s arguments, not verified`
          }
        >
          <Fields value={args} />
        </Captioned>
      </SimpleGrid>
      <Rows
        rows={[
          [
            "Why it is parked",
            <Text key="reason" inherit span fw={600}>
              <Foreign>{reason}</Foreign>
            </Text>,
          ],
          [
            "Votes",
            <>
              {inFavour.size} of {quorum} needed, from {approvers.length > 0 ? approvers.join(" or ") : "any approver"}
              {votes}
            </>,
          ],
          ["Deadline", isPending && (expiresAt ? <TimeLeft key="left" until={expiresAt} /> : "None")],
          ["From the submitter", Object.keys(metadata).length > 0 && <Fields key="metadata" value={metadata} />],
        ]}
      />
    </Card>
  );
}
