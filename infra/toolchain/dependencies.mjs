import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runStep } from "./child.mjs";
import { withLock } from "./lock.mjs";
import { SetupError, say } from "./report.mjs";

/**
 * @typedef {{ os?: string[], cpu?: string[], libc?: string[] }} Platform
 * @typedef {Platform & { version?: string, resolved?: string, link?: boolean, optional?: boolean }} Entry
 */

/**
 * Runs `npm ci` unless node_modules already holds what the lock file asks for.
 * @param {string} root
 * @param {NodeJS.ProcessEnv} env
 */
export async function ensureDependencies(root, env) {
  if (isUpToDate(root)) return;
  await withLock(`npm-${createHash("sha256").update(root).digest("hex").slice(0, 16)}`, async () => {
    if (isUpToDate(root)) return;
    say("node_modules is missing or does not match package-lock.json. Running npm ci.");
    // NODE_ENV=production or an `omit` setting would leave out the tools that the scripts run.
    const installed = await runStep("npm", ["ci", "--include=dev", "--include=optional", "--no-audit"], {
      cwd: root,
      env: { ...env, RIENDA_LAUNCHER_INSTALL: "1" },
    });
    if (!installed) throw new SetupError("npm ci failed.", "Fix the error above, then try again.");
  });
}

/**
 * npm ends every install by listing what it put in place, so the user's own installs count and interrupted ones do not.
 * @param {string} root
 */
function isUpToDate(root) {
  const wanted = readEntries(join(root, "package-lock.json"));
  const installed = readEntries(join(root, "node_modules/.package-lock.json"));
  if (!wanted || !installed) return false;
  return Object.entries(wanted)
    .filter(([path]) => path.includes("node_modules/"))
    .every(([path, want]) => {
      const have = installed[path];
      // An early Node 20 silently skips optional binaries whose `engines` it fails, and Vitest needs one.
      if (!have) return want.optional && !isForThisMachine(want);
      return want.link ? have.resolved === want.resolved : have.version === want.version;
    });
}

/** @param {Platform} platform */
function isForThisMachine({ os, cpu, libc }) {
  if (!os?.includes(process.platform) || !cpu?.includes(process.arch)) return false;
  if (!libc) return true;
  return libc.includes(readFileSync("/proc/self/maps", "utf8").includes("ld-musl") ? "musl" : "glibc");
}

/**
 * @param {string} file
 * @returns {Record<string, Entry> | undefined}
 */
function readEntries(file) {
  try {
    return JSON.parse(readFileSync(file, "utf8")).packages;
  } catch {
    return undefined;
  }
}
