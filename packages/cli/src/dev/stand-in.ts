import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { STAND_IN_MODEL } from "@rienda/core";
import { readEnvironment } from "@rienda/project/environment";
import { basicEnvironment } from "@rienda/runner/launch";
import type { Program } from "./supervised.ts";

const STAND_IN_SERVER = fileURLToPath(import.meta.resolve("./stand-in-server.ts"));
const STAND_IN_FILE = "stand-in.ts";

/** RIENDA_MODEL, else the project's stand-in if it has one. */
export function defaultModelOf(project: string): string | undefined {
  const { RIENDA_MODEL } = readEnvironment(project, process.env);
  return RIENDA_MODEL || (existsSync(join(project, STAND_IN_FILE)) ? STAND_IN_MODEL : undefined);
}

export function standInProgram(project: string, port: number): Pick<Program, "name" | "args" | "env" | "isReadyLine"> {
  return {
    name: "stand-in",
    args: ["--no-warnings", STAND_IN_SERVER, join(project, STAND_IN_FILE), String(port)],
    env: () => basicEnvironment(process.env),
    isReadyLine: (line) => line === "Ready.",
  };
}

export function standInVariables(port: number): Record<string, string> {
  return {
    RIENDA_MODEL: STAND_IN_MODEL,
    RIENDA_MODEL_BASE_URL: `http://127.0.0.1:${port}/v1`,
    RIENDA_MODEL_API_KEY: "",
  };
}
