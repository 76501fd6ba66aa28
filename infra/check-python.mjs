// Lints all Python with Ruff and type-checks the runner with mypy, in a virtual environment in the cache folder.
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDir, ensureProgram, withLock } from "./toolchain/index.mjs";
import { PYTHON } from "./toolchain/programs.mjs";

const PACKAGES = ["ruff==0.17.8", "mypy==2.5.0"];
const RUNNER = "packages/runner/python";

const venv = join(cacheDir(), "python-checks", PACKAGES.join("-").replaceAll("==", "-"));
const config = join(RUNNER, "pyproject.toml");

/**
 * @param {string} command
 * @param {string[]} args
 */
function run(command, ...args) {
  execFileSync(command, args, { stdio: "inherit" });
}

await withLock("python-checks", async () => {
  if (existsSync(join(venv, "ready"))) return;
  run(await ensureProgram(PYTHON), "-m", "venv", "--clear", venv);
  run(join(venv, "bin/pip"), "install", "--quiet", ...PACKAGES);
  writeFileSync(join(venv, "ready"), "");
});
try {
  run(
    join(venv, "bin/ruff"),
    "format",
    "--no-cache",
    "--config",
    config,
    ...(process.argv.includes("--write") ? [] : ["--check"]),
    RUNNER,
    "examples",
  );
  run(join(venv, "bin/ruff"), "check", "--no-cache", "--config", config, RUNNER, "examples");
  run(join(venv, "bin/mypy"), "--cache-dir", join(venv, "mypy-cache"), "--config-file", config, RUNNER);
} catch {
  // The tool has already said what is wrong.
  process.exitCode = 1;
}
