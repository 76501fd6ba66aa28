import { counted, RiendaError } from "@rienda/protocol";
import { NO_REASON, scopeOf } from "@rienda/protocol/controls";
import type { NewPause, Quota } from "@rienda/sdk";
import { connect } from "../connection.ts";
import { type JsonOption, shortTime, show, showPage } from "../terminal/listing.ts";
import { cliCommand } from "../terminal/panels.ts";
import { indented, inline, paint, print, table } from "../terminal/text.ts";

export async function pause(given: string | undefined, options: JsonOption & Partial<NewPause>): Promise<void> {
  const { tool, agent, owner } = options;
  const reason = options.reason ?? given ?? NO_REASON;
  const paused = await connect().pauses.create({ reason, tool, agent, owner });
  const { id, running, warnings } = paused;
  show(paused, options, () => [
    inline(`Paused ${scopeOf(paused)}.`),
    ...warnings.map((warning) => paint("yellow", inline(warning))),
    running.length === 0 ? "None was under way." : `${counted(running.length, "effect")} had already started:`,
    ...indented(running.map((effect) => inline(`${effect.id}  ${effect.tool}  ${effect.taskId}`))),
    ...(running.length > 0 ? [`To tell one to stop: ${cliCommand()} tasks cancel --abort <task>`] : []),
    `To go on: ${cliCommand()} unpause ${inline(id)}`,
  ]);
}

export async function unpause(id: string | undefined, options: JsonOption & { all?: boolean }): Promise<void> {
  const { pauses } = connect();
  const on = await pauses.all();
  if (id === undefined && !options.all && on.length > 1)
    throw new RiendaError(
      "invalid_request",
      `${on.length} pauses are on.`,
      "Name one from `rienda pauses`, or add --all.",
    );
  const ended = id === undefined ? on.map((one) => one.id) : [id];
  for (const each of ended) await pauses.end(each);
  const left = on.filter((one) => !ended.includes(one.id));
  show({ ended }, options, () => [
    ended.length === 0 ? "No pause is on." : inline(`Ended ${ended.join(", ")}. What waited is judged again.`),
    ...left.map((one) => paint("yellow", inline(`Still paused by ${one.id}: ${scopeOf(one)}.`))),
  ]);
}

export async function pauses(options: JsonOption): Promise<void> {
  const on = await connect().pauses.all();
  showPage({ data: on, nextCursor: null }, options, "No pause is on.", {
    ID: (one) => one.id,
    STOPS: scopeOf,
    BY: (one) => one.by,
    SINCE: (one) => shortTime(one.createdAt),
    REASON: (one) => one.reason,
  });
  const notes = on.flatMap(({ id, warnings }) =>
    warnings.map((warning) => paint("yellow", inline(`${id}: ${warning}`))),
  );
  if (!options.json && notes.length > 0) print(notes);
}

function rowsOf({ name, running, costUsd, window, per, use }: Quota): string[][] {
  const unused = { per: null, running: 0, queued: 0, costUsd: 0 };
  return (use.length > 0 ? use : [unused]).map((used) => [
    name,
    used.per ?? (per === null || used === unused ? "-" : `(no ${per})`),
    running === null ? "-" : `${used.running} of ${running}`,
    running === null ? "-" : String(used.queued),
    costUsd === null ? "-" : `${used.costUsd?.toFixed(4)} of ${costUsd} USD`,
    window ?? "-",
  ]);
}

export async function quotas(options: JsonOption): Promise<void> {
  show(await connect().quotas.list(), options, ({ data }) =>
    data.length === 0
      ? "There are no quotas. Add them under `quotas` in rienda.yaml."
      : table(["QUOTA", "FOR", "RUNNING", "QUEUED", "SPENT", "WINDOW"], data.flatMap(rowsOf)),
  );
}
