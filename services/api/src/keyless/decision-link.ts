import { type ApprovalRecord, approvalView, linkVoter, summaryOf } from "@rienda/core";
import { messageOf, parseJson, RiendaError } from "@rienda/protocol";
import { type ApprovalView, voteSchema } from "@rienda/protocol/api";
import { sequelOf, withoutResult } from "@rienda/protocol/review/standing";
import type { Api } from "../context.ts";
import { parseBody, readBody, validated } from "../http/body.ts";
import { problem, problemResponse } from "../http/problems.ts";
import { type HttpContext, jsonResponse } from "../http/route.ts";
import { titlesOf } from "../titles.ts";
import { approvalsOfCall, castVote, findApproval, viewInTask } from "../voting.ts";
import { decisionPage } from "./decision-page.ts";

async function approvalOf(api: Api, http: HttpContext): Promise<ApprovalRecord> {
  const id = await api.store.decisionLinks.approvalIdOf(http.req.param("token") ?? "");
  if (!id) throw problem("not_found", "This link is not valid.", "Check that all of it was copied.");
  if (!api.project.config.webhooks.some(({ canDecide }) => canDecide))
    throw problem("not_found", "Decision links have been turned off.", "Decide in the console instead.");
  return findApproval(api, id);
}

async function pageOf(api: Api, record: ApprovalRecord | undefined, status = 200, problem?: string): Promise<Response> {
  if (!record) return decisionPage(status, { problem });
  const approval = { ...withoutResult(await viewInTask(api, record)), ...(await titlesOf(api, record)) };
  const ofCall = record.status === "pending" ? [] : await approvalsOfCall(api, record.toolCallId);
  return decisionPage(status, { approval, sequel: sequelOf(approval, ofCall.map(viewOf)), problem });
}

/** A link lets its holder review one call, not read what the tool returned. */
function viewOf(record: ApprovalRecord): ApprovalView {
  return withoutResult(approvalView(record));
}

/** A GET decides nothing, so a mail scanner or a link preview is harmless. */
export async function handleDecisionLink(api: Api, http: HttpContext): Promise<Response> {
  const isPost = http.req.method === "POST";
  const accept = http.req.header("accept") ?? "";
  const wantsPage = isPost ? accept.includes("text/html") : !accept.includes("json");
  try {
    const approval = await approvalOf(api, http);
    if (!isPost) return wantsPage ? await pageOf(api, approval) : jsonResponse(viewOf(approval));
    const request = validated(voteSchema, await readVote(api, http), "body");
    const person = linkVoter(summaryOf(approval.needs).approvers);
    const voted = await castVote(api, approval, person, request, http.req.header("traceparent"));
    return wantsPage ? await pageOf(api, voted) : jsonResponse(viewOf(voted));
  } catch (error) {
    if (!wantsPage || !(error instanceof RiendaError)) throw error;
    return pageOf(
      api,
      await approvalOf(api, http).catch(() => undefined),
      problemResponse(error, api).status,
      messageOf(error),
    );
  }
}

/** JSON, or the page's own form. */
async function readVote({ settings }: Api, http: HttpContext): Promise<unknown> {
  const bytes = await readBody(http.env.incoming, settings.RIENDA_MAX_BODY_BYTES);
  const type = http.req.header("content-type");
  if (!type?.includes("x-www-form-urlencoded") || parseJson(bytes.toString()) !== undefined)
    return parseBody(bytes, type, settings);
  const { revision, ...fields } = Object.fromEntries(new URLSearchParams(bytes.toString()));
  return { ...fields, ...(revision !== undefined && { revision: Number(revision) }) };
}
