import { delimiter, dirname } from "node:path";
import { ensureProgram } from "../infra/toolchain/index.mjs";
import { PYTHON } from "../infra/toolchain/programs.mjs";

/** Python tools are tested with the `python3` on PATH, which is installed first if there is none. */
export default async function setup(): Promise<void> {
  const folder = dirname(await ensureProgram(PYTHON));
  const folders = process.env.PATH?.split(delimiter) ?? [];
  if (!folders.includes(folder)) process.env.PATH = [folder, ...folders].join(delimiter);
}
