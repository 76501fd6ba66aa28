import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { cacheDir } from "./cache.mjs";
import { runStep } from "./child.mjs";
import { findProgram, which } from "./find.mjs";
import { say } from "./report.mjs";

/** @import { Program } from "./programs.mjs" */

const MANAGERS = ["micromamba", "mamba", "conda", "pixi"];

/**
 * A link to the program's executables. It is made last, so a half-finished install is never found.
 * (A conda environment holds its own path, so it cannot be built elsewhere and moved into place.)
 * @param {Program} program
 */
export function cachedBin(program) {
  return join(homeOf(program), "bin");
}

/**
 * Installs into the cache with the first manager that succeeds. The caller holds the program's lock.
 * @param {Program} program
 * @returns {Promise<string | undefined>}
 */
export async function installFromCondaForge(program) {
  const home = homeOf(program);
  for (const manager of MANAGERS.filter(which)) {
    say(`Installing ${program.conda} from conda-forge with ${manager} into ${home}.`);
    rmSync(home, { recursive: true, force: true });
    mkdirSync(home, { recursive: true });
    try {
      const bin = await createEnvironment(manager, home, program.conda);
      if (bin && findProgram(program, [bin])) {
        symlinkSync(relative(home, bin), cachedBin(program));
        return findProgram(program, [cachedBin(program)]);
      }
      say(`${manager} could not install it.`);
    } finally {
      if (!existsSync(cachedBin(program))) rmSync(home, { recursive: true, force: true });
    }
  }
  return undefined;
}

/**
 * Returns the new environment's folder of executables, or undefined on failure.
 * @param {string} manager
 * @param {string} home
 * @param {string} spec
 */
async function createEnvironment(manager, home, spec) {
  if (manager === "pixi") {
    const created =
      (await runStep("pixi", ["init", "--channel", "conda-forge", home])) &&
      (await runStep("pixi", ["add", "--manifest-path", join(home, "pixi.toml"), spec]));
    return created ? join(home, ".pixi/envs/default/bin") : undefined;
  }
  const prefix = join(home, "env");
  const channel = ["--override-channels", "--channel", "conda-forge"];
  // With downloads of its own, an interrupted install cannot spoil the package cache of the user's environments.
  const downloads = join(home, "downloads");
  const env = { ...process.env, CONDA_PKGS_DIRS: downloads };
  const created = await runStep(manager, ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, spec], { env });
  rmSync(downloads, { recursive: true, force: true });
  return created ? join(prefix, "bin") : undefined;
}

/** @param {Program} program */
function homeOf(program) {
  return join(cacheDir(), "programs", program.id);
}
