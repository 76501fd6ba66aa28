import { homedir } from "node:os";
import { join, resolve } from "node:path";

/**
 * The folder for everything that Rienda downloads. It may not exist yet.
 * @returns {string}
 */
export function cacheDir() {
  const { RIENDA_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(RIENDA_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "rienda"));
}
