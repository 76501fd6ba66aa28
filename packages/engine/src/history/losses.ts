import { FORMAT } from "@rienda/core";
import { BY_RIENDA, counted, digest, iso, type LostHistory, type Pause, type RecordedLoss } from "@rienda/protocol";
import { whatWasSeen } from "@rienda/protocol/loss-words";
import type { Adapter } from "../ports/adapter.ts";
import type { DocumentChange, DocumentPort } from "../ports/documents.ts";
import { decode } from "../store/format.ts";
import type { Finding } from "./signs.ts";

const LISTED_TASKS = 1000;
const TASKS_IN_REASON = 3;
const OPEN_STATUSES = ["running", "waiting", "queued"];

/** The recorded losses, oldest first. */
export async function readLosses(documents: DocumentPort): Promise<RecordedLoss[]> {
  return [...(await documents.all("lost-history")).values()]
    .map((text) => decode<{ loss: RecordedLoss }>(text, "A loss of history").loss)
    .sort((a, b) => a.noticedAt.localeCompare(b.noticedAt));
}

export function lossDocument(loss: RecordedLoss): DocumentChange & { text: string } {
  return { kind: "lost-history", id: loss.id, text: JSON.stringify({ format: FORMAT, loss }) };
}

/** Processes that notice one loss at the same time give it the same id, so together they create one pause. */
export async function describeLoss(
  { records }: Adapter,
  { signs, since, noticedAt }: Finding,
  place: { server: string; earlier: RecordedLoss[] },
): Promise<RecordedLoss> {
  const mayBeNothing = signs.every((sign) => sign === "silence");
  const [counts, pages] = await Promise.all([
    Promise.all(OPEN_STATUSES.map((status) => records.count("tasks", status))),
    Promise.all(
      OPEN_STATUSES.map((status) =>
        records.scan("tasks", { where: [["status", status]], order: "oldest", count: LISTED_TASKS }),
      ),
    ),
  ]);
  const open = pages.flatMap((page) => page.records).sort((a, b) => a.createdAt - b.createdAt);
  const lost: LostHistory = {
    signs,
    since: since > 0 ? iso(since) : null,
    openTasks: [...new Set(open.map(({ id }) => id))].slice(0, LISTED_TASKS),
    openTaskCount: counts.reduce((sum, count) => sum + count, 0),
    mayBeNothing,
  };
  const id = `pause_${digest([place.server, place.earlier.at(-1)?.id ?? "", mayBeNothing]).slice(0, 20)}`;
  return { id, ...lost, reason: reasonFor(lost), noticedAt: iso(noticedAt), ended: null };
}

function reasonFor(lost: LostHistory): string {
  const { since, openTasks, openTaskCount, mayBeNothing } = lost;
  const more = openTaskCount - TASKS_IN_REASON;
  const named = openTasks.slice(0, TASKS_IN_REASON).join(", ") + (more > 0 ? ` and ${more} more` : "");
  return [
    whatWasSeen(lost),
    since ? `Its record may be incomplete from ${since} on.` : "Any part of its record may be missing.",
    openTaskCount === 0
      ? "No task was open."
      : `${counted(openTaskCount, "task")} ${openTaskCount === 1 ? "was" : "were"} open: ${named}.`,
    "Compare the ledger with the outside systems, repeat any pause, revocation or erasure that is missing, and then end this pause.",
    ...(openTaskCount > 0
      ? ["Each further effect of an open task is then in doubt until it is known not to have run."]
      : []),
    ...(mayBeNothing
      ? ["If the services were only down and nothing was restored, end it as having lost nothing."]
      : []),
  ].join(" ");
}

/** The pause that stops all effects for this loss. */
export function pauseFor({ id, reason, noticedAt, ended: _ended, ...lostHistory }: RecordedLoss): Pause {
  return { id, reason, tool: null, agent: null, owner: null, by: BY_RIENDA, createdAt: noticedAt, lostHistory };
}
