import { hash } from "node:crypto";
import { CONSEQUENCES, isJsonObject, type Json, printable } from "@rienda/core";
import type { ApprovalView } from "@rienda/core/api";
import { html, raw } from "hono/html";

type Markup = ReturnType<typeof html> | string;

const STYLE = `
:root { color-scheme: light dark; --line: light-dark(#d5d9e0, #3a4050); --soft: light-dark(#565e6c, #a6aebd); --warn: light-dark(#8a4b00, #f0b35e); }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 42rem; margin: 0 auto; padding: 1.5rem 1rem; background: light-dark(#f7f8fa, #14171d); }
h1 { font-size: 1.4rem; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: .8rem; margin: 0 0 .5rem; color: var(--soft); text-transform: uppercase; letter-spacing: .04em; }
section, .notice { margin: 1rem 0; padding: .9rem 1rem; border: 1px solid var(--line); border-radius: .5rem; background: light-dark(#fff, #1c2028); }
.claimed { border-style: dashed; }
.notice { border-color: var(--warn); }
.lead { margin: .2rem 0 0; color: var(--warn); font-weight: 600; }
dl { display: grid; grid-template-columns: fit-content(35%) 1fr; gap: .25rem 1rem; margin: 0; }
dt, footer { color: var(--soft); }
dt, dd, section p, footer { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; min-width: 0; }
textarea { display: block; box-sizing: border-box; width: 100%; margin: .25rem 0 .75rem; padding: .5rem; font: inherit; border: 1px solid var(--line); border-radius: .5rem; }
button { margin-right: .5rem; padding: .6rem 1.4rem; font: inherit; font-weight: 600; color: #fff; border: 0; border-radius: .5rem; cursor: pointer; background: #17693a; }
button[value=reject] { background: #b3261e; }
footer { margin-top: 1.5rem; font-size: .85rem; }`;

const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'`,
  // The address of this page is the credential.
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "x-robots-tag": "noindex",
};

function textOf(value: Json): string {
  return printable(typeof value === "string" ? value : JSON.stringify(value, null, 2));
}

function fields(value: Json): Markup {
  if (!isJsonObject(value)) return html`<p>${textOf(value)}</p>`;
  return html`<dl>${Object.entries(value).map(([name, item]) => html`<dt>${textOf(name)}</dt><dd>${textOf(item)}</dd>`)}</dl>`;
}

function review(approval: ApprovalView, hasVoted: boolean): Markup {
  const { id, tool, effect, status, facts, args, reason, decisions, quorum, revision, expiresAt } = approval;
  const votes = decisions.map(
    ({ by, decision, note }) => html`<p>${textOf(`${by}: ${decision}${note ? ` (${note})` : ""}`)}</p>`,
  );
  const form = html`<form method="post"><input type="hidden" name="revision" value="${revision}"><label>Note (optional)<textarea name="note" rows="2" maxlength="2000"></textarea></label><button name="decision" value="approve">Approve</button><button name="decision" value="reject">Reject</button></form>`;
  const standing =
    status === "pending"
      ? `This link's vote is recorded. The call needs ${quorum} people in all.`
      : `This request is ${status}.`;
  return [
    html`<h1>Review ${textOf(tool)}</h1><p class="lead">${CONSEQUENCES[effect]}</p>`,
    status === "pending" && !hasVoted ? "" : html`<p class="notice" role="status">${standing}</p>`,
    facts === null ? "" : html`<section><h2>Looked up by the tool</h2>${fields(facts)}</section>`,
    html`<section class="claimed"><h2>${revision > 0 ? "As edited by a reviewer" : "Proposed by the agent, in its own words"}</h2>${fields(args)}</section>`,
    html`<section><h2>Why it needs a person</h2>${fields(reason)}</section>`,
    votes.length === 0 ? "" : html`<section><h2>Votes</h2>${votes}</section>`,
    status === "pending" && !hasVoted ? form : "",
    html`<footer>${id}${expiresAt && status === "pending" ? `, open until ${expiresAt}` : ""}</footer>`,
  ].reduce((page, part) => html`${page}${part}`);
}

/** A page with no script. Everything that a model, a tool or a customer wrote is escaped text in it. */
export async function decisionPage(
  status: number,
  shown: { approval?: ApprovalView | undefined; hasVoted?: boolean; problem?: string },
): Promise<Response> {
  const problem = shown.problem ? html`<p class="notice" role="alert">${printable(shown.problem)}</p>` : "";
  const body = shown.approval ? review(shown.approval, shown.hasVoted ?? false) : "";
  const page = html`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><title>Review a call · Rienda</title><style>${raw(STYLE)}</style><main>${problem}${body}</main></html>`;
  return new Response(String(await page), { status, headers: HEADERS });
}
