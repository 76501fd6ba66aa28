import type { ToolListing } from "@rienda/core";
import { agentSchema, findingSchema, pageOf, type ToolView, toolSchema } from "@rienda/core/api";
import { suggestion } from "@rienda/project";
import { z } from "zod";
import { problem } from "../http/problems.ts";
import { type Route, route } from "../http/route.ts";

const namePage = z.object({
  limit: z.coerce.number().int().min(1).max(1000).default(1000),
  cursor: z.string().optional(),
});
const errors = z.array(findingSchema);

function pageByName<Item extends { name: string }>(
  items: Item[],
  { limit, cursor }: z.output<typeof namePage>,
): { data: Item[]; nextCursor: string | null } {
  const rest = items
    .filter(({ name }) => cursor === undefined || name > cursor)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  return { data: rest.slice(0, limit), nextCursor: rest.length > limit ? (rest[limit - 1]?.name ?? null) : null };
}

function toolView({
  name,
  description,
  inputSchema,
  outputSchema,
  effect,
  pool,
  env,
  postprocess,
}: ToolListing): ToolView {
  return { name, description, inputSchema, outputSchema, effect, pool, env, enabled: true, postprocess };
}

export const catalogRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/agents",
      operationId: "listAgents",
      summary: "List agents, by name",
      roles: ["submitter"],
      query: namePage,
      response: pageOf(agentSchema).extend({ errors }),
    },
    async ({ api: { project }, query }) => {
      const agents = [...project.agents.values()].map(({ agent }) => agentSchema.parse(agent));
      return { ...pageByName(agents, query), errors: project.errors };
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/tools",
      operationId: "listTools",
      summary: "List tools, by name, and files that failed to load",
      roles: ["caller"],
      query: namePage,
      response: pageOf(toolSchema).extend({ errors }),
    },
    async ({ api, query }) => {
      const catalog = await api.store.catalog.tools();
      return { ...pageByName([...catalog.tools.values()].map(toolView), query), errors: catalog.errors };
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/tools/{name}",
      operationId: "getTool",
      summary: "Read a tool, with its source",
      roles: ["caller"],
      response: toolSchema.extend({ file: z.string(), source: z.string().nullable() }),
    },
    async ({ api, id: name }) => {
      const { tools } = await api.store.catalog.tools();
      const tool = tools.get(name);
      if (!tool)
        throw problem(
          "not_found",
          `There is no tool named ${JSON.stringify(name.slice(0, 200))}.`,
          suggestion(name, [...tools.keys()]),
        );
      return { ...toolView(tool), file: tool.file, source: await api.store.catalog.source(name) };
    },
  ),
];
