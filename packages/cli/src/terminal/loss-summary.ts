import { counted, type LostHistory } from "@rienda/protocol";
import { IF_ONLY_DOWN, stepsAfterLoss, whatWasSeen } from "@rienda/protocol/loss-words";
import { shortTime } from "./listing.ts";
import { cliCommand } from "./panels.ts";
import { block, indented, inline, paint, widthOf } from "./text.ts";

const TASKS_SHOWN = 10;

/** What Rienda saw, and what to do about it. `pauseId` is that of the pause which the loss put on. */
export function lossSummary(pauseId: string, lost: LostHistory): string[] {
  const { since, openTasks, openTaskCount, mayBeNothing } = lost;
  const width = widthOf(process.stdout);
  const shown = openTasks.slice(0, TASKS_SHOWN).map((id) => inline(id));
  const more = openTaskCount - shown.length;
  const unpause = `${cliCommand()} unpause ${inline(pauseId)}`;
  return [
    ...block(whatWasSeen(lost), width).map((line) => paint("yellow", line)),
    since ? `Its record may be incomplete from ${shortTime(since)} on.` : "Any part of its record may be missing.",
    `${counted(openTaskCount, "task")} ${openTaskCount === 1 ? "was" : "were"} open${shown.length > 0 ? ":" : "."}`,
    ...indented([
      ...shown,
      ...(more > 0 && shown.length > 0 ? [`and ${more} more: ${cliCommand()} store losses --json`] : []),
    ]),
    "",
    "What to do:",
    ...stepsAfterLoss(lost).flatMap((step, index) =>
      block(step, width - 5).map((line, row) => `  ${row === 0 ? `${index + 1}.` : "  "} ${line}`),
    ),
    "",
    `To end it: ${unpause}`,
    ...(mayBeNothing ? [...block(IF_ONLY_DOWN, width), ...indented([`${unpause} --nothing-lost`])] : []),
  ];
}
