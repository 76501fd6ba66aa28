import { asText, CONSEQUENCES, clip, isJsonObject, type Json, printable } from "@rienda/core";
import type { ApprovalView } from "@rienda/core/api";

// Slack's limits: 3,000 characters in a section, 150 in a header, 50 blocks in a message.
const SECTION_LENGTH = 3000;
const HEADER_LENGTH = 150;
/** For the facts, and again for the arguments. It also keeps the whole message well under Slack's size limit. */
const MAX_SECTIONS = 2;
const VOTES_SHOWN = 10;

export function escapeText(text: string): string {
  return printable(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Escaped pieces of at most `length`, none ending inside an entity or a character. */
function pieces(text: string, length: number): string[] {
  const result = [""];
  for (const unit of escapeText(text).match(/&\w+;|[\s\S]/gu) ?? []) {
    if ((result.at(-1)?.length ?? 0) + unit.length > length) result.push("");
    result[result.length - 1] += unit;
  }
  return result.filter((piece) => piece.trim() !== "");
}

/** Slack parses no markup, mention, link or emoji in this. */
function plain(escaped: string): object {
  return { type: "plain_text", text: escaped, emoji: false };
}

function section(escaped: string): object {
  return { type: "section", text: plain(escaped) };
}

function heading(text: string): object {
  return { type: "section", text: { type: "mrkdwn", text: `*${text}*` } };
}

/** One line for each field. A line break inside a value is spelled out, so that it cannot pass for another field. */
function lines(value: Json): string {
  const oneLine = (item: Json): string => asText(item).replaceAll("\n", "\\n");
  return isJsonObject(value)
    ? Object.entries(value)
        .map(([name, item]) => `${oneLine(name)}: ${oneLine(item)}`)
        .join("\n")
    : oneLine(value);
}

export function buttonValue({ id, revision }: ApprovalView): string {
  return `${id} ${revision}`;
}

/** The message for an approval as it stands. */
export function messageFor(approval: ApprovalView): { text: string; blocks: object[] } {
  const { tool, effect, facts, args, reason, status, decisions, approvers, quorum, expiresAt, revision } = approval;
  const title = status === "pending" ? `Review ${tool}: ${CONSEQUENCES[effect]}` : `${tool}: ${status}`;
  const [ofFacts, ofArgs] = [
    facts === null ? [] : pieces(lines(facts), SECTION_LENGTH),
    pieces(lines(args) || "None.", SECTION_LENGTH),
  ];
  const isWhole = ofFacts.length <= MAX_SECTIONS && ofArgs.length <= MAX_SECTIONS;
  const needs = `Needs ${quorum} of ${approvers.join(", ") || "any approvers"}${expiresAt ? `, by ${expiresAt}` : ""}.`;
  const votes = decisions
    .slice(-VOTES_SHOWN)
    .map(
      (vote) =>
        `${vote.by}: ${vote.args ? "edit" : vote.decision}${vote.note ? ` (${lines(clip(vote.note, 100))})` : ""}`,
    );
  const button = (label: string, style: string): object => ({
    type: "button",
    action_id: label.toLowerCase(),
    text: plain(label),
    style,
    value: buttonValue(approval),
  });
  // Nobody may approve what they cannot read in full.
  const buttons = [...(isWhole ? [button("Approve", "primary")] : []), button("Reject", "danger")];
  const footer = [
    ...(status === "pending" ? [needs] : []),
    ...votes,
    ...(isWhole ? [] : ["It is too long to show here. Read it in full elsewhere."]),
    approval.id,
  ];
  return {
    text: escapeText(clip(title, HEADER_LENGTH)),
    blocks: [
      { type: "header", text: plain(pieces(title, HEADER_LENGTH)[0] ?? "Review") },
      ...(ofFacts.length > 0 ? [heading("Looked up by the tool"), ...ofFacts.slice(0, MAX_SECTIONS).map(section)] : []),
      heading(revision > 0 ? "As edited by a reviewer" : "Proposed by the agent, in its own words"),
      ...ofArgs.slice(0, MAX_SECTIONS).map(section),
      heading("Why it needs a person"),
      section(pieces(reason, SECTION_LENGTH)[0] ?? "No reason was given."),
      { type: "context", elements: [plain(pieces(footer.join("\n"), 2000)[0] ?? approval.id)] },
      ...(status === "pending" ? [{ type: "actions", elements: buttons }] : []),
    ],
  };
}
