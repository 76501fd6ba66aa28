import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Environment, ToolFile } from "@rienda/project";
import type { Launch } from "./runner.ts";

/** What any program needs in order to run, and to trust the machine's certificates. None of it is a secret. */
const BASIC_VARIABLES = [
  "PATH",
  "HOME",
  "TMPDIR",
  "LANG",
  "LC_ALL",
  "TZ",
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
];

const NODE_RUNNER = fileURLToPath(new URL("./child/main.ts", import.meta.url));

export function pick(env: Environment, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]])));
}

export function basicEnvironment(env: Environment): Record<string, string> {
  return { ...pick(env, BASIC_VARIABLES), NODE_COMPILE_CACHE: join(tmpdir(), "node-compile-cache") };
}

/** How to start a tool's runner. It gets the basics and the given variables, and nothing else. */
export function launchOf(
  project: string,
  { file }: ToolFile,
  env: Environment,
  variables: Record<string, string>,
): Omit<Launch, "onOutput"> {
  return {
    command: process.execPath,
    args: ["--no-warnings", NODE_RUNNER, join(project, file)],
    cwd: project,
    env: { ...basicEnvironment(env), ...variables },
  };
}
