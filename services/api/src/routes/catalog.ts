import { type CatalogTool, DEFAULT_BUDGET } from "@rienda/core";
import {
  agentSchema,
  directCallSchema,
  findingSchema,
  pageOf,
  taskSchema,
  toolSchema,
  toolSwitchesSchema,
} from "@rienda/core/api";
import { suggestion } from "@rienda/project";
import { z } from "zod";
import { reachesAgent, reachesTool } from "../access/reach.ts";
import { admissionHeaders, admit } from "../admission.ts";
import { problem } from "../http/problems.ts";
import { type Handling, type Route, route, waitQuery } from "../http/route.ts";
import { answerWithTask } from "../task-views.ts";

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

async function findTool({ api, caller, id: name }: Handling<unknown, unknown>): Promise<CatalogTool> {
  if (!reachesTool(caller, name))
    throw problem(
      "forbidden",
      `The key ${caller.name} is not for that tool.`,
      `It is for: ${caller.tools?.join(", ")}.`,
    );
  const { tools } = await api.store.catalog.tools();
  const tool = tools.get(name);
  if (tool) return tool;
  const typed = name.slice(0, 200);
  throw problem(
    "not_found",
    `There is no tool named ${JSON.stringify(typed)}.`,
    suggestion(
      typed,
      [...tools.keys()].filter((other) => reachesTool(caller, other)),
    ),
  );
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
    async ({ api: { project }, caller, query }) => {
      const agents = [...project.agents.values()]
        .filter(({ agent }) => reachesAgent(caller, agent.name))
        .map(({ agent }) => agentSchema.parse(agent));
      return { ...pageByName(agents, query), errors: caller.agents ? [] : project.errors };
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
    async ({ api, caller, query }) => {
      const catalog = await api.store.catalog.tools();
      const tools = [...catalog.tools.values()]
        .filter(({ name }) => reachesTool(caller, name))
        .map((tool) => toolSchema.parse(tool));
      return { ...pageByName(tools, query), errors: caller.tools ? [] : catalog.errors };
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
    async (handling) => {
      const tool = await findTool(handling);
      return {
        ...toolSchema.parse(tool),
        file: tool.file,
        source: (await handling.api.store.catalog.source(tool.name)) || null,
      };
    },
  ),

  route(
    {
      method: "patch",
      path: "/v1/tools/{name}",
      operationId: "switchTool",
      summary: "Enable or disable a tool, or set its postprocess",
      roles: [],
      body: toolSwitchesSchema,
      response: toolSchema,
    },
    async (handling) => {
      await handling.api.store.catalog.setSwitches((await findTool(handling)).name, handling.body);
      return toolSchema.parse(await findTool(handling));
    },
  ),

  route(
    {
      method: "post",
      path: "/v1/tools/{name}/calls",
      operationId: "callTool",
      summary: "Call one tool, as a task with no agent, under the same policy",
      roles: ["caller"],
      status: 202,
      headers: admissionHeaders,
      query: waitQuery,
      body: directCallSchema,
      response: taskSchema,
    },
    async (handling) => {
      const { args, metadata = {} } = handling.body;
      const snapshot = await admit(handling, async () => {
        const { name: tool, pool, enabled, timeoutMs } = await findTool(handling);
        if (!enabled)
          throw problem(
            "tool_disabled",
            `The tool ${tool} is switched off.`,
            `An administrator can run \`rienda tools enable ${tool}\`.`,
          );
        const budget = { ...DEFAULT_BUDGET, seconds: DEFAULT_BUDGET.seconds + Math.ceil(timeoutMs / 1000) };
        const call = { tool, args, route: { to: "pool" as const, pool, postprocess: false } };
        return {
          agent: null,
          input: { tool, args },
          metadata,
          seed: null,
          threadId: null,
          memoryScope: null,
          budget,
          expectCalls: [],
          call,
        };
      });
      return answerWithTask(handling, snapshot);
    },
  ),
];
