import { join } from "node:path";
import { parseEnv } from "node:util";
import { readTextFile } from "./text-file.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** The project's `.env` under the given variables, which win. Nothing is put into `process.env`. */
export function readEnvironment(project: string, given: Environment): Environment {
  return { ...parseEnv(readTextFile(join(project, ".env")) ?? ""), ...given };
}
