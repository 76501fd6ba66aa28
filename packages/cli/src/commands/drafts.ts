import type { Activation, DraftSummary, DraftView } from "@rienda/protocol/api";
import { type Page, path } from "@rienda/sdk";
import { connect } from "../connection.ts";
import { readGivenFile } from "../input.ts";
import { type JsonOption, type ListOptions, shortTime, show, showPage } from "../terminal/listing.ts";
import { cliCommand, panel } from "../terminal/panels.ts";
import { block, fields, indented, inline, widthOf } from "../terminal/text.ts";

type VersionOption = JsonOption & { ifVersion?: string };

function describe(draft: DraftView): string[] {
  const width = widthOf(process.stdout);
  const text = (value: string): string[] => block(value, width - 4);
  const { name, language, effect, env, inputSchema, errors, warnings } = draft;
  const id = inline(`${draft.id} --if-version ${draft.version}`);
  return [
    ...panel(
      `Draft of ${name}: written by a model, and not active yet`,
      [
        ["Source", text(draft.source.trimEnd())],
        [
          "It declares",
          fields(
            { language, "proposed effect": effect, variables: env.join(", ") || "none", schema: inputSchema },
            width - 4,
          ),
        ],
        ["Errors", errors.flatMap(text)],
        ["Check", warnings.flatMap(text)],
      ],
      width,
    ).slice(1),
    "Read it, then run one of these:",
    ...indented(
      [`activate ${id}`, `draft ${id} --ask "what to change"`, `draft ${id} --file edited-source`].map(
        (rest) => `${cliCommand()} tools ${rest}`,
      ),
    ),
  ];
}

export async function generate(
  description: string,
  options: JsonOption & { language?: string; name?: string },
): Promise<void> {
  const { language, name } = options;
  show(
    await connect().http.json<DraftView>("POST", "/v1/drafts", { body: { description, language, name } }),
    options,
    describe,
  );
}

export async function revise(
  id: string,
  options: VersionOption & { ask?: string; file?: string; name?: string },
): Promise<void> {
  const body = {
    change: options.ask,
    name: options.name,
    source: options.file === undefined ? undefined : readGivenFile(options.file),
  };
  const isEdit = Object.values(body).some((value) => value !== undefined);
  show(
    await connect().http.json<DraftView>(
      isEdit ? "PATCH" : "GET",
      path`/v1/drafts/${id}`,
      isEdit ? { body: { ...body, version: options.ifVersion } } : {},
    ),
    options,
    describe,
  );
}

export async function list(options: ListOptions): Promise<void> {
  const { limit, cursor } = options;
  showPage(
    await connect().http.get<Page<DraftSummary>>("/v1/drafts", { limit, cursor }),
    options,
    "There are no drafts.",
    {
      ID: ({ id }) => id,
      NAME: ({ name }) => name,
      ERRORS: ({ errors }) => errors.length,
      CHANGED: ({ updatedAt }) => shortTime(updatedAt),
      "ASKED FOR": ({ request }) => request,
    },
  );
}

export async function discard(id: string, options: VersionOption): Promise<void> {
  show(
    await connect().http.json<DraftView>("DELETE", path`/v1/drafts/${id}`, { query: { version: options.ifVersion } }),
    options,
    ({ name }) => inline(`Discarded the draft of ${name}.`),
  );
}

export async function activate(id: string, options: VersionOption & { overwrite?: boolean }): Promise<void> {
  show(
    await connect().http.json<Activation>("POST", path`/v1/drafts/${id}/activation`, {
      body: { overwrite: options.overwrite, version: options.ifVersion },
    }),
    options,
    ({ file, warnings }) =>
      [
        `Wrote ${file}. \`rienda dev\` loads it by itself; any other tool worker needs SIGHUP. Add it to an agent's tools.`,
        ...warnings,
      ].map((line) => inline(line)),
  );
}
