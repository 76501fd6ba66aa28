import { createHash } from "node:crypto";
import { existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { cacheDir } from "./cache.mjs";
import { pathFolders, which } from "./find.mjs";
import { withLock } from "./lock.mjs";

/**
 * A PATH on which the chosen programs and the project's tools come first.
 * @param {{ root: string, node: string, redis: string }} toolchain
 */
export async function toolchainPath({ root, node, redis }) {
  const first = [...(await expose("node", node)), ...(await expose(basename(redis), redis))];
  // Their neighbours come last: npm and redis-cli are there if needed, and conda's openssl hides nobody's own.
  const last = [dirname(node), dirname(redis)];
  return [...new Set([...first, join(root, "node_modules/.bin"), ...pathFolders(), ...last])].join(delimiter);
}

/**
 * The folders to put ahead of PATH so that `command` means `file` and no other command changes its meaning.
 * @param {string} command
 * @param {string} file
 */
async function expose(command, file) {
  const current = which(command);
  if (current && realpathSync(current) === realpathSync(file)) return [];
  const folder = join(cacheDir(), "links", createHash("sha256").update(file).digest("hex").slice(0, 16));
  const link = join(folder, command);
  if (!existsSync(link)) {
    await withLock("links", async () => {
      mkdirSync(folder, { recursive: true });
      if (!existsSync(link)) symlinkSync(file, link);
    });
  }
  return [folder];
}
