import { spawnSync } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { isRecentEnough } from "./programs.mjs";

export function pathFolders() {
  return (process.env.PATH ?? "").split(delimiter).filter(Boolean);
}

/**
 * @param {string} command
 * @returns {string | undefined}
 */
export function which(command) {
  return pathFolders()
    .map((folder) => resolve(folder, command))
    .find(isExecutable);
}

/**
 * The first copy in `folders` that really starts and is recent enough.
 * @param {import("./programs.mjs").Program} program
 * @param {string[]} folders
 * @returns {string | undefined}
 */
export function findProgram(program, folders) {
  return folders
    .flatMap((folder) => program.commands.map((command) => resolve(folder, command)))
    .find((file) => {
      const version = isExecutable(file) ? outputOf(file, [program.versionArgument ?? "--version"]) : undefined;
      return version !== undefined && isRecentEnough(program, version);
    });
}

/**
 * What a query prints, untranslated, or undefined when it fails.
 * @param {string} command
 * @param {string[]} args
 */
export function outputOf(command, args) {
  const env = { ...process.env, LC_ALL: "C" };
  const { status, stdout } = spawnSync(command, args, { encoding: "utf8", env, timeout: 120_000 });
  return status === 0 ? stdout : undefined;
}

/** @param {string} file */
function isExecutable(file) {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
