import { describeFinding, type Finding } from "@rienda/core";
import type { TaskView, ToolView } from "@rienda/core/api";
import { type Page, path } from "../client.ts";
import { connect } from "../connection.ts";
import { type JsonOption, showPage, show as showValue } from "../terminal/listing.ts";
import { panel } from "../terminal/panels.ts";
import { block, fields, inline, paint, print, widthOf } from "../terminal/text.ts";
import { followToEnd } from "./run.ts";

export async function list(options: JsonOption): Promise<void> {
  const page = await connect().get<Page<ToolView> & { errors: Finding[] }>("/v1/tools");
  showPage(page, options, "No tools.", {
    NAME: (tool) => tool.name,
    KIND: (tool) => tool.kind,
    EFFECT: (tool) => tool.effect,
    POOL: (tool) => tool.pool,
    ENABLED: (tool) => (tool.enabled ? "yes" : "no"),
    POSTPROCESS: (tool) => (tool.postprocess ? "yes" : "no"),
    "MISSING VARIABLES": (tool) => tool.missingEnv.join(", "),
  });
  if (!options.json)
    for (const error of page.errors) print(`${paint("red", "not loaded:")} ${inline(describeFinding(error))}`);
}

export async function show(name: string, options: JsonOption): Promise<void> {
  const width = widthOf(process.stdout);
  showValue(
    await connect().get<ToolView & { file: string; source: string | null }>(path`/v1/tools/${name}`),
    options,
    (tool) => {
      const { file, effect, pool, enabled, postprocess, outputSchema, source } = tool;
      const env =
        tool.env
          .map((variable) => (tool.missingEnv.includes(variable) ? `${variable} (missing)` : variable))
          .join(", ") || "none";
      return panel(
        tool.name,
        [
          ["Description", block(tool.description, width - 4)],
          ["Settings", fields({ file, effect, pool, enabled, postprocess, env }, width - 4)],
          ["Input schema", block(tool.inputSchema, width - 4)],
          ["Output schema", outputSchema ? block(outputSchema, width - 4) : []],
          ["Source", source ? block(source.trimEnd(), width - 4) : []],
        ],
        width,
      ).slice(1);
    },
  );
}

export async function set(
  name: string,
  body: { enabled?: boolean; postprocess?: boolean | null },
  options: JsonOption,
): Promise<void> {
  showValue(await connect().send<ToolView>("PATCH", path`/v1/tools/${name}`, { body }), options, (tool) =>
    inline(
      `${tool.name} is ${tool.enabled ? "enabled" : "disabled"}, with postprocess ${tool.postprocess ? "on" : "off"}.`,
    ),
  );
}

export async function call(
  name: string,
  args: unknown,
  options: JsonOption & { metadata?: unknown; idempotencyKey?: string },
): Promise<void> {
  const { metadata, idempotencyKey } = options;
  const client = connect();
  const headers = idempotencyKey ? { "idempotency-key": idempotencyKey } : undefined;
  await followToEnd(
    client,
    (await client.post<TaskView>(path`/v1/tools/${name}/calls`, { args, metadata }, headers)).id,
    options,
  );
}
