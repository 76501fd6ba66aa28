import { realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { CONSEQUENCES } from "@rienda/core";
import type { ApprovalView, EffectView, QuestionView } from "@rienda/core/api";
import type { Connection } from "../connection.ts";
import { block, fields, indented, inline, paint, shellQuote } from "./text.ts";

export function panel(title: string, sections: [heading: string, lines: string[]][], width: number): string[] {
  const edge = (text: string): string => paint("yellow", text);
  const body = sections
    .filter(([, lines]) => lines.length > 0)
    .flatMap(([heading, lines]) => ["", paint("bold", heading), ...indented(lines)]);
  return [
    "",
    `${edge("┌─")} ${paint("bold", inline(title, width - 3))}`,
    ...body.map((line) => `${edge("│")} ${line}`.trimEnd()),
    edge(`└${"─".repeat(width - 1)}`),
  ];
}

/** Looked-up facts come first, and are kept apart from what the model claims. Nothing in it is shortened. */
export function reviewPanel(approval: ApprovalView, width: number): string[] {
  const inner = width - 4;
  const { tool, effect, status, facts, args, reason, decisions, approvers, quorum, expiresAt } = approval;
  const state = {
    approval: approval.id,
    status,
    ...(approvers.length > 0 && { approvers: approvers.join(", ") }),
    ...(quorum > 1 && { quorum }),
    ...(expiresAt && status === "pending" && { expires: expiresAt }),
  };
  const votes = decisions.flatMap(({ by, decision, note }) =>
    block(`${by}: ${decision}${note ? ` (${note})` : ""}`, inner),
  );
  const isEdited = decisions.some((decision) => decision.args);
  return panel(
    `Review ${tool}: ${CONSEQUENCES[effect]}`,
    [
      ["Looked up by the tool", facts === null ? [] : fields(facts, inner)],
      [isEdited ? "As edited by a reviewer" : "Proposed by the agent, in its own words", fields(args, inner)],
      ["Why it needs a person", block(reason, inner)],
      ["Request", [...fields(state, inner), ...votes]],
    ],
    width,
  );
}

export function effectPanel(effect: EffectView, width: number): string[] {
  const inner = width - 4;
  const { id, taskId: task, key, status, approvedBy, tries, doubt, resolution, result, conflicts } = effect;
  const caution =
    doubt && Date.parse(doubt.quietAt) > Date.now() ? ` The tool may still be running until ${doubt.quietAt}.` : "";
  return panel(
    `${effect.tool}: ${status.replace("_", " ")}`,
    [
      ["Ledger entry", fields({ id, task, key, "approved by": approvedBy, tries }, inner)],
      ["Arguments", fields(effect.args, inner)],
      ["Why it is in doubt", doubt ? block(doubt.reason + caution, inner) : []],
      ["Resolution", resolution ? fields(resolution, inner) : []],
      ["Result", result === null ? [] : fields(result, inner)],
      ["CONFLICT: the tool later reported otherwise", conflicts.flatMap((conflict) => fields(conflict, inner))],
    ],
    width,
  );
}

/** How to run this same CLI from another terminal. */
export function cliCommand(): string {
  const self = realpathSync(process.argv[1] ?? "");
  const isOnPath = (process.env.PATH ?? "").split(delimiter).some((folder) => {
    try {
      return !folder.includes("node_modules") && realpathSync(join(folder, "rienda")) === self;
    } catch {
      return false;
    }
  });
  return isOnPath ? "rienda" : `node ${shellQuote(self)}`;
}

/** The key is named, never printed, because this output ends up in logs. */
export function decisionCommands({ url, keyFile }: Connection, approval: ApprovalView): string[] {
  const id = inline(approval.id);
  // Only where several people decide can the arguments be edited between reading and approving.
  const revision = approval.quorum > 1 ? approval.revision : undefined;
  const key = keyFile ? `$(cat ${shellQuote(keyFile)})` : "$RIENDA_API_KEY";
  const curl = (decision: string): string =>
    `curl -X POST ${shellQuote(`${url}/v1/approvals/${id}/decision`)} -H "Authorization: Bearer ${key}" -H "Content-Type: application/json" -d '${JSON.stringify({ decision, revision })}'`;
  return [
    "To decide, run one of these:",
    ...indented([
      `${cliCommand()} approvals approve ${id}${revision === undefined ? "" : ` --revision ${revision}`}`,
      `${cliCommand()} approvals reject ${id} --note "why not"`,
      curl("approve"),
      curl("reject"),
    ]),
  ];
}

export function resolutionCommands(effectId: string): string[] {
  const resolve = `${cliCommand()} effects resolve ${inline(effectId)}`;
  return [
    "Check the outside system, then run one of these:",
    ...indented([`${resolve} happened`, `${resolve} did_not_happen`]),
  ];
}

export function questionPanel({ id, question }: QuestionView, width: number): string[] {
  return panel(
    "The agent has a question",
    [
      ["In its own words", block(question, width - 4)],
      ["Request", fields({ question: id }, width - 4)],
    ],
    width,
  );
}

export function answerCommands(questionId: string): string[] {
  return ["To answer:", ...indented([`${cliCommand()} questions answer ${inline(questionId)} "your answer"`])];
}
