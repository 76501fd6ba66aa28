import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Environment } from "@rienda/project";
import { proxyVariables } from "@rienda/project/proxy";
import { BASIC_VARIABLES } from "@rienda/project/variables";

export interface Command {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

export function pick(env: Environment, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]])));
}

export function basicEnvironment(env: Environment): Record<string, string> {
  const proxy = proxyVariables(env);
  return {
    ...pick(env, BASIC_VARIABLES),
    ...proxy,
    // Node ignores the proxy variables unless it is told.
    ...(Object.keys(proxy).length > 0 && { NODE_USE_ENV_PROXY: "1" }),
    NODE_COMPILE_CACHE: join(tmpdir(), "node-compile-cache"),
  };
}

const NODE_RUNNERS = {
  tool: import.meta.resolve("./child/main.ts"),
  mcp: import.meta.resolve("./child/mcp/main.ts"),
  openapi: import.meta.resolve("./child/openapi/main.ts"),
  survey: import.meta.resolve("./child/survey.ts"),
};

export function nodeCommand(
  project: string,
  env: Environment,
  runner: keyof typeof NODE_RUNNERS,
  args: string[],
): Command {
  const path = fileURLToPath(NODE_RUNNERS[runner]);
  return {
    command: process.execPath,
    args: ["--no-warnings", path, ...args],
    cwd: project,
    env: basicEnvironment(env),
  };
}

/** Unbuffered, in UTF-8 whatever the locale, and writing no .pyc files into the project. */
export function pythonCommand(
  project: string,
  env: Environment,
  script: "run_tool.py" | "read_draft.py",
  args: string[],
): Command {
  const venv = join(project, ".venv/bin/python");
  const path = fileURLToPath(new URL(`../python/${script}`, import.meta.url));
  return {
    command: env.RIENDA_PYTHON || (existsSync(venv) ? venv : "python3"),
    args: ["-u", "-B", "-X", "utf8", path, ...args],
    cwd: project,
    // By default each process orders a set and hashes a string in its own way, and so could give one call another key.
    env: { ...pick(env, BASIC_VARIABLES), ...proxyVariables(env), PYTHONHASHSEED: "0" },
  };
}
