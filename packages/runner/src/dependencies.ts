import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { digest } from "@rienda/protocol";

const LOCK_FILES = [
  "package-lock.json",
  "pnpm-lock.yaml",
  "yarn.lock",
  "bun.lock",
  "requirements.txt",
  "uv.lock",
  "poetry.lock",
];

/** Changes when the project's packages do. A tool's `key` may use one, and so change with it. */
export function hashOfDependencies(project: string): string {
  const present = LOCK_FILES.map((name) => join(project, name)).filter((path) => existsSync(path));
  return digest(present.map((path) => hash("sha256", readFileSync(path))));
}
