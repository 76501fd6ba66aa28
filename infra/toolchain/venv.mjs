import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDir } from "./cache.mjs";
import { ensureProgram } from "./ensure.mjs";
import { withLock } from "./lock.mjs";
import { PYTHON } from "./programs.mjs";

/**
 * The folder of a virtual environment in the cache that has these pinned packages.
 * @param {string[]} packages
 * @returns {Promise<string>}
 */
export async function ensureVenv(packages) {
  const venv = join(cacheDir(), "python-checks", packages.join("-").replaceAll("==", "-"));
  await withLock("python-checks", async () => {
    if (existsSync(join(venv, "ready"))) return;
    execFileSync(await ensureProgram(PYTHON), ["-m", "venv", "--clear", venv], { stdio: "inherit" });
    execFileSync(join(venv, "bin/pip"), ["install", "--quiet", ...packages], { stdio: "inherit" });
    writeFileSync(join(venv, "ready"), "");
  });
  return venv;
}
