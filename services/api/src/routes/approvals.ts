import { APPROVAL_STATUSES, type ApprovalRecord, approvalView, type Vote } from "@rienda/core";
import { approvalSchema, decisionSchema, pageOf } from "@rienda/core/api";
import { parseTraceparent } from "@rienda/telemetry";
import { z } from "zod";
import { notFound } from "../http/problems.ts";
import { type Handling, pageQuery, type Route, route } from "../http/route.ts";
import { castVote } from "../voting.ts";

async function findApproval({ api, id }: Handling<unknown, unknown>): Promise<ApprovalRecord> {
  const approval = await api.store.records.get("approvals", id);
  if (!approval) throw notFound("approval", id);
  return approval;
}

export const approvalRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/approvals",
      operationId: "listApprovals",
      summary: "List approvals, newest first",
      roles: ["approver", "delegate"],
      query: pageQuery.extend({
        status: z.enum(APPROVAL_STATUSES).optional(),
        taskId: z.string().optional(),
        tool: z.string().optional(),
      }),
      response: pageOf(approvalSchema),
    },
    async ({ api, query: { status, tool, ...query } }) => {
      const { data, nextCursor } = await api.store.records.list("approvals", { ...query, where: { status, tool } });
      return { data: data.map(approvalView), nextCursor };
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/approvals/{id}",
      operationId: "getApproval",
      summary: "Read an approval",
      roles: ["approver", "delegate"],
      response: approvalSchema,
    },
    async (handling) => approvalView(await findApproval(handling)),
  ),

  route(
    {
      method: "post",
      path: "/v1/approvals/{id}/decision",
      operationId: "decide",
      summary: "Approve or reject a parked call",
      roles: ["approver", "delegate"],
      body: decisionSchema,
      response: approvalSchema,
    },
    async (handling) => {
      const { api, caller, body, http } = handling;
      const traceparent = http.req.header("traceparent");
      const vote: Vote = {
        by: caller.name,
        via: "api",
        groups: "all",
        decision: body.decision,
        note: body.note?.toWellFormed() || null,
        ...(body.args && { args: body.args }),
        ...(parseTraceparent(traceparent) && { traceparent }),
      };
      return approvalView(await castVote(api, await findApproval(handling), vote));
    },
  ),
];
