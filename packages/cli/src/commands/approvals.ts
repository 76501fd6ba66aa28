import type { JsonObject } from "@rienda/core";
import type { ApprovalView, DecisionRequest } from "@rienda/core/api";
import { connect } from "../connection.ts";
import { type JsonOption, type ListOptions, shortTime, showPage, show as showValue } from "../terminal/listing.ts";
import { decisionCommands, reviewPanel } from "../terminal/panels.ts";
import { inline, widthOf } from "../terminal/text.ts";

export async function list(
  options: ListOptions<ApprovalView["status"] | "all"> & { task?: string; tool?: string },
): Promise<void> {
  const { status = "pending", task: taskId, tool, limit, cursor } = options;
  const query = { status: status === "all" ? undefined : status, taskId, tool, limit, cursor };
  showPage(
    await connect().approvals.list(query),
    options,
    status === "all" ? "No approvals." : `No ${status} approvals.`,
    {
      ID: (approval) => approval.id,
      TOOL: (approval) => approval.tool,
      STATUS: (approval) => approval.status,
      CREATED: (approval) => shortTime(approval.createdAt),
      ARGUMENTS: (approval) => approval.args,
    },
  );
}

export async function show(id: string, options: JsonOption): Promise<void> {
  const client = connect();
  showValue(await client.approvals.get(id), options, (approval) => [
    ...reviewPanel(approval, widthOf(process.stdout)).slice(1),
    ...(approval.status === "pending" ? decisionCommands(client.connection, approval) : []),
  ]);
}

export async function decide(
  id: string,
  decision: DecisionRequest["decision"],
  options: JsonOption & { note?: string; args?: JsonObject; revision?: number },
): Promise<void> {
  const { note, args, revision } = options;
  showValue(
    await connect().approvals.decide(id, { decision, note, args, revision }),
    options,
    ({ tool, status, quorum }) =>
      inline(
        status === "pending"
          ? `Your vote is recorded. ${tool} needs ${quorum} people in all.`
          : `${tool} is ${status}.`,
      ),
  );
}
