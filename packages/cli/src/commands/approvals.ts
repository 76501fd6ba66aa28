import type { ApprovalView, DecisionRequest } from "@rienda/core/api";
import { type Page, path } from "../client.ts";
import { connect } from "../connection.ts";
import { type JsonOption, type ListOptions, shortTime, showPage, show as showValue } from "../terminal/listing.ts";
import { decisionCommands, reviewPanel } from "../terminal/panels.ts";
import { inline, widthOf } from "../terminal/text.ts";

export async function list(options: ListOptions & { task?: string; tool?: string }): Promise<void> {
  const { status = "pending", task: taskId, tool, limit, cursor } = options;
  const query = { status: status === "all" ? undefined : status, taskId, tool, limit, cursor };
  showPage(
    await connect().get<Page<ApprovalView>>("/v1/approvals", query),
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
  showValue(await client.get<ApprovalView>(path`/v1/approvals/${id}`), options, (approval) => [
    ...reviewPanel(approval, widthOf(process.stdout)).slice(1),
    ...(approval.status === "pending" ? decisionCommands(client.connection, approval) : []),
  ]);
}

export async function decide(
  id: string,
  decision: DecisionRequest["decision"],
  options: JsonOption & { note?: string; args?: unknown; revision?: number },
): Promise<void> {
  const { note, args, revision } = options;
  showValue(
    await connect().post<ApprovalView>(path`/v1/approvals/${id}/decision`, { decision, note, args, revision }),
    options,
    ({ tool, status, quorum }) =>
      inline(
        status === "pending"
          ? `Your vote is recorded. ${tool} needs ${quorum} people in all.`
          : `${tool} is ${status}.`,
      ),
  );
}
