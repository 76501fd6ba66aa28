import { counted, type Json, type Outcome, parseJson, RiendaError } from "@rienda/protocol";
import { MAX_RESOLUTIONS, type ResolutionResult } from "@rienda/protocol/api";
import { z } from "zod";
import { connect } from "../connection.ts";
import { readGivenFile } from "../input.ts";
import { type JsonOption, show } from "../terminal/listing.ts";
import { cliCommand } from "../terminal/panels.ts";
import { indented, inline, paint } from "../terminal/text.ts";

// These commands never look a doubt's id up. The id says which try the person checked, so only the person can give it.

interface FindingOptions extends JsonOption {
  retry?: boolean;
  note?: string;
}

type NamedDoubt = { id: string; doubtId: string };

export async function resolve(
  id: string,
  outcome: Outcome,
  options: FindingOptions & { result?: Json; doubt?: string },
): Promise<void> {
  const { result, retry, note, doubt: doubtId } = options;
  const effect = await connect()
    .effects.resolve(id, { outcome, result, retry, note, doubtId })
    .catch((error: unknown) => {
      // The API's remedy names fields of JSON, which are of no use to someone at a terminal.
      if (!(error instanceof RiendaError && error.code === "invalid_request" && /doubtId/.test(error.message)))
        throw error;
      throw new RiendaError(
        error.code,
        `To say that ${id} did not happen, name the try that you checked with --doubt.`,
        `\`${cliCommand()} effects show ${id}\` prints the whole command. Check the outside system after you have read it.`,
      );
    });
  show(effect, options, () => [
    inline(`Recorded that ${effect.id} ${outcome.replaceAll("_", " ")}.`),
    // Nothing follows the resolution of a conflict, and its task may have been deleted.
    ...(effect.conflicts.length > 0
      ? []
      : [inline(`To see what follows: ${cliCommand()} tasks show ${effect.taskId}`)]),
  ]);
}

export async function resolveMany(
  outcome: Outcome,
  pairs: string[],
  options: FindingOptions & { file?: string },
): Promise<void> {
  const { retry, note, file } = options;
  const doubts = [...pairs.map(doubtOfPair), ...(file === undefined ? [] : doubtsInFile(file))];
  if (doubts.length === 0)
    throw new RiendaError(
      "invalid_input",
      "No doubt was named.",
      "Give each as eff_…:dbt_…, or give --file what `rienda effects --status in_doubt --json` printed.",
    );
  const { effects } = connect();
  const results: ResolutionResult[] = [];
  for (let from = 0; from < doubts.length; from += MAX_RESOLUTIONS) {
    const resolutions = doubts.slice(from, from + MAX_RESOLUTIONS).map((doubt) => ({ ...doubt, outcome, retry }));
    results.push(...(await effects.resolveMany({ resolutions, note })).results);
  }
  const refusals = results.flatMap((result) =>
    "error" in result ? inline(`${result.id}: ${result.error.message}`) : [],
  );
  const settled = results.length - refusals.length;
  show({ results }, options, () => [
    ...(settled > 0 ? [`Recorded that ${counted(settled, "effect")} ${outcome.replaceAll("_", " ")}.`] : []),
    ...(refusals.length > 0 ? [paint("yellow", `Refused for ${counted(refusals.length, "effect")}:`)] : []),
    ...indented(refusals),
  ]);
  if (refusals.length > 0) process.exitCode = 1;
}

function doubtOfPair(pair: string): NamedDoubt {
  const [, id, doubtId] = /^([^:\s]+):([^:\s]+)$/.exec(pair) ?? [];
  if (id && doubtId) return { id, doubtId };
  throw new RiendaError(
    "invalid_input",
    `"${pair}" does not name an effect and its doubt.`,
    "Join the two ids with a colon, as in eff_…:dbt_…. `rienda effects --status in_doubt` shows both.",
  );
}

const listedEffect = z.object({
  id: z.string(),
  doubt: z.object({ id: z.string() }).nullable(),
  conflict: z.object({ doubtId: z.string() }).nullish(),
});
/** A page, a list or one effect, which is what is left of a page after a tool such as jq. */
const listedEffects = z.union([
  z.object({ data: z.array(listedEffect) }).transform(({ data }) => data),
  z.array(listedEffect),
  listedEffect.transform((effect) => [effect]),
]);

function doubtsInFile(file: string): NamedDoubt[] {
  const text = readGivenFile(file);
  const whole = parseJson(text);
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  const { data: effects } = listedEffects.safeParse(whole ?? lines.map((line) => parseJson(line)));
  const remedy =
    "Write it with `rienda effects export --status in_doubt --json`, and keep only those that you checked.";
  if (!effects) throw new RiendaError("invalid_input", `${file} is not a list of effects in JSON.`, remedy);
  return effects.map(({ id, doubt, conflict }) => {
    const doubtId = doubt?.id ?? conflict?.doubtId;
    if (doubtId) return { id, doubtId };
    throw new RiendaError("invalid_input", `${file} holds ${id}, which was not in doubt. Nothing was settled.`, remedy);
  });
}
