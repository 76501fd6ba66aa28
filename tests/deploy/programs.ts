import { ensureProgram } from "../../infra/toolchain/index.mjs";

/** The path of a program from PATH, or else from conda-forge. */
export function program(conda: string, command = conda, versionArgument = "--version"): Promise<string> {
  return ensureProgram({ id: conda, label: command, commands: [command], conda, versionArgument });
}
