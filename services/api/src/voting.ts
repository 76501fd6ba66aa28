import { type ApprovalRecord, isRepeat, type JsonObject, type Vote } from "@rienda/core";
import { compileSchema } from "@rienda/core/json-schema";
import type { Api } from "./context.ts";
import { notFound, problem, refused } from "./http/problems.ts";

/** Commits one vote, and returns the approval as it then stands. The same person's same vote again changes nothing. */
export async function castVote(api: Api, approval: ApprovalRecord, vote: Vote): Promise<ApprovalRecord> {
  const { tasks, records } = api.store;
  if (vote.args && approval.status === "pending") await checkEdit(api, approval, vote, vote.args);
  const executed = await tasks.execute(approval.taskId, { type: "vote", approvalId: approval.id, vote });
  const current = await records.get("approvals", approval.id);
  if (!executed || !current) throw notFound("approval", approval.id);
  const { refusal } = executed;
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
