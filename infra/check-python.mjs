// Lints all Python with Ruff and type-checks the runner with mypy, in a virtual environment in the cache folder.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ensureVenv } from "./toolchain/venv.mjs";

const PACKAGES = ["ruff==0.17.8", "mypy==2.5.0"];
const RUNNER = "packages/runner/python";

const venv = await ensureVenv(PACKAGES);
const config = join(RUNNER, "pyproject.toml");

/**
 * @param {string} command
 * @param {string[]} args
 */
function run(command, ...args) {
  execFileSync(command, args, { stdio: "inherit" });
}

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
