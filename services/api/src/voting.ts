import { type ApprovalRecord, isRepeat, type JsonObject, type Vote } from "@rienda/core";
import type { VoteRequest } from "@rienda/core/api";
import { compileSchema } from "@rienda/core/json-schema";
import { parseTraceparent } from "@rienda/telemetry";
import type { Person } from "./access/reach.ts";
import type { Api } from "./context.ts";
import { notFound, problem, refused } from "./http/problems.ts";

export async function findApproval({ store }: Api, id: string): Promise<ApprovalRecord> {
  const approval = await store.records.get("approvals", id);
  if (!approval) throw notFound("approval", id);
  return approval;
}

/** Commits one vote, and returns the approval as it then stands. The same person's same vote again changes nothing. */
export async function castVote(
  api: Api,
  approval: ApprovalRecord,
  person: Person,
  request: VoteRequest,
  traceparent?: string,
): Promise<ApprovalRecord> {
  const { decision, note, args, revision } = request;
  const vote: Vote = {
    ...person,
    decision,
    note: note?.toWellFormed() || null,
    ...(args && { args }),
    ...(parseTraceparent(traceparent) && { traceparent }),
  };
  if (args && approval.status === "pending") await checkEdit(api, approval, vote, args);
  const executed = await api.store.tasks.execute(approval.taskId, {
    type: "vote",
    approvalId: approval.id,
    vote,
    revision,
  });
  const current = await findApproval(api, approval.id);
  const refusal = executed?.refusal;
  if (!refusal || isRepeat(current, vote)) return current;
  if (refusal.code !== "approval_settled") throw refused(refusal);
  const decider =
    current.status === "approved" || current.status === "rejected" ? ` by ${current.decisions.at(-1)?.by}` : "";
  throw problem(
    "approval_settled",
    `Approval ${current.id} was already ${current.status}${decider}.`,
    "This decision changed nothing.",
  );
}

async function checkEdit({ store }: Api, approval: ApprovalRecord, vote: Vote, args: JsonObject): Promise<void> {
  if (vote.decision !== "approve")
    throw problem("invalid_args", "A rejection takes no args.", "Approve with the edited args, or leave them out.");
  const contract = await store.catalog.contract(approval.contract);
  const fault = contract && compileSchema(contract.inputSchema)(args);
  if (fault)
    throw problem(
      "invalid_args",
      `The edited arguments do not fit ${approval.tool}: ${fault}.`,
      "The approval is still pending.",
    );
}
