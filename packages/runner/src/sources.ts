import { join } from "node:path";
import {
  apparentSettings,
  CONFIG_FILE,
  type Config,
  type Environment,
  findToolFiles,
  type McpServer,
  overridesFor,
  substitute,
  type ToolFile,
  type ToolOverrides,
  variablesRead,
} from "@rienda/project";
import { DEFAULT_POOL, type Finding, type Json } from "@rienda/protocol";
import { type Command, nodeCommand, pythonCommand } from "./launch.ts";
import { MCP_SERVER_VARIABLE, type McpTarget } from "./protocol.ts";

/** A header or a variable of an MCP server whose value is masked even if it is written out in rienda.yaml. */
const NAMES_A_SECRET = /auth|key|token|secret|cookie|passw/i;

/** What one runner loads: a tool's file, or an MCP server. */
export interface Source {
  name: string;
  kind: "typescript" | "python" | "mcp";
  file: string;
  line: number | null;
  text: string;
  command: Command;
  /** What applies to the process before anything has been loaded. */
  overrides: ToolOverrides;
  expected: { env: string[]; pool: string };
  /** The variables that count as declared if the tool declares none. */
  defaultEnv: string[];
  /** Values to mask besides those of its variables, by name. */
  secrets: Record<string, string>;
  /** Why it cannot be started. */
  obstacle?: { message: string; remedy: string };
}

export function findSources(
  project: string,
  config: Config,
  env: Environment,
): { sources: Source[]; errors: Finding[] } {
  const { files, errors } = findToolFiles(project);
  const servers = Object.entries(config.mcp).map(([name, server]) => mcpSource(project, config, env, name, server));
  return { sources: [...files.map((file) => fileSource(project, config, env, file)), ...servers], errors };
}

export function fileSource(project: string, config: Config, env: Environment, tool: ToolFile): Source {
  const { name, file, source: text } = tool;
  const isPython = file.endsWith(".py");
  const overrides = overridesFor(config, name);
  const apparent = apparentSettings(tool);
  const defaultEnv = isPython ? variablesRead(tool) : [];
  return {
    name,
    kind: isPython ? "python" : "typescript",
    file,
    line: null,
    text,
    command: isPython
      ? pythonCommand(project, env, "run_tool.py", [project, join(project, file)])
      : nodeCommand(project, env, "tool", [join(project, file)]),
    overrides,
    expected: {
      env: overrides.env ?? apparent.env ?? defaultEnv,
      pool: overrides.pool ?? apparent.pool ?? DEFAULT_POOL,
    },
    defaultEnv,
    secrets: {},
  };
}

function mcpSource(project: string, config: Config, env: Environment, name: string, written: McpServer): Source {
  const { value, used, missing } = substitute(written as Json, env);
  const { command, args, url, headers, trustHints, env: given = [], ...settings } = value as McpServer;
  const overrides = { ...overridesFor(config, `${name}__*`), ...settings };
  const [passed, set] = Array.isArray(given) ? [given, {}] : [[], given];
  const target: McpTarget = { name, command, args, url, headers, trustHints, address: addressOf(written) };
  const base = nodeCommand(project, env, "mcp", []);
  const defaultEnv = [...new Set([...passed, ...(overrides.env ?? [])])];
  // A value that comes from a variable is masked under the name of that variable, which is the one that its user knows.
  const writtenOut = Object.entries(set ?? {}).filter(([, value]) => !Object.values(used).includes(value));
  const credentials = [...writtenOut, ...Object.entries(headers ?? {})].filter(([label]) => NAMES_A_SECRET.test(label));
  return {
    name,
    kind: "mcp",
    file: CONFIG_FILE,
    line: config.lineOf(["mcp", name]),
    text: "",
    // In the environment rather than the command line, which any user can read.
    command: { ...base, env: { ...base.env, ...set, [MCP_SERVER_VARIABLE]: JSON.stringify(target) } },
    overrides,
    expected: { env: defaultEnv, pool: overrides.pool ?? DEFAULT_POOL },
    defaultEnv,
    secrets: {
      ...Object.fromEntries(credentials.map(([label, secret]) => [label, secret.replace(/^(Bearer|Basic) +/i, "")])),
      ...used,
    },
    ...(missing.length > 0 && {
      obstacle: {
        message: `The MCP server ${name} needs ${missing.join(", ")}, which is not set.`,
        remedy: "Set it with `rienda env set`.",
      },
    }),
  };
}

/** As written, so that a variable stands as its name, and without the parts of a URL where credentials go. */
function addressOf({ url, command = "", args = [] }: McpServer): string[] {
  return url === undefined ? [command, ...args] : [url.replace(/(?<=\/\/)[^/?#]*@|[?#].*/g, "")];
}
