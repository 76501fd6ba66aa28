import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { runStep } from "./child.mjs";
import { outputOf, which } from "./find.mjs";
import { withLock } from "./lock.mjs";
import { isRecentEnough } from "./programs.mjs";
import { say } from "./report.mjs";

/** @import { Program } from "./programs.mjs" */

/**
 * @typedef {object} Manager
 * @property {keyof NonNullable<Program["system"]>} name
 * @property {boolean} needsRoot
 * @property {string[]} [refresh] Fetches the package lists, where a query does not.
 * @property {[string, ...string[]]} query Describes a package.
 * @property {RegExp} offered Picks the version on offer out of that description.
 * @property {string[]} install
 */

/** @type {Manager[]} */
const MANAGERS = [
  {
    name: "brew",
    needsRoot: false,
    query: ["brew", "info", "--json=v2"],
    offered: /"stable":\s*"(.+?)"/,
    install: ["install"],
  },
  {
    name: "apt-get",
    needsRoot: true,
    refresh: ["update"],
    query: ["apt-cache", "policy"],
    offered: /Candidate: (.+)/,
    install: ["install", "-y"],
  },
  { name: "dnf", needsRoot: true, query: ["dnf", "info"], offered: /^Version\s*: (.+)/m, install: ["install", "-y"] },
  {
    name: "pacman",
    needsRoot: true,
    query: ["pacman", "-Si"],
    offered: /^Version\s*: (.+)/m,
    install: ["-S", "--noconfirm"],
  },
];

/**
 * Installs with the system's package manager, if that offers a recent enough version.
 * Returns the command that it ran or that the user has to run, or undefined when nothing is on offer.
 * @param {Program} program
 * @returns {Promise<string | undefined>}
 */
export function installFromSystem(program) {
  // A package manager refuses to run beside itself, whichever program it installs.
  return withLock("system", () => installAlone(program));
}

/** @param {Program} program */
async function installAlone(program) {
  for (const manager of MANAGERS) {
    const packages = program.system?.[manager.name];
    if (!packages || !which(manager.name)) continue;
    const sudo = manager.needsRoot && process.getuid?.() !== 0;
    const allowed = !sudo || canSudo();
    /** @param {string[]} args */
    const run = (args) => (sudo ? runStep("sudo", [manager.name, ...args]) : runStep(manager.name, args));

    // A fresh container has no package lists at all.
    if (allowed && manager.refresh && !packages.some((name) => offeredVersion(manager, name))) {
      await run(manager.refresh);
    }
    const name = packages.find((name) => isRecentEnough(program, offeredVersion(manager, name)));
    if (!name) {
      say(`${manager.name} does not offer ${program.label}.`);
      continue;
    }
    const args = [...manager.install, name];
    const command = `${sudo ? "sudo " : ""}${manager.name} ${args.join(" ")}`;
    if (allowed) {
      say(`Installing it for the whole system: ${command}`);
      await run(args);
    }
    return command;
  }
  return undefined;
}

/**
 * Homebrew keeps versioned packages such as node@24 off PATH.
 * @param {Program} program
 */
export function homebrewBins(program) {
  const brew = which("brew");
  return brew ? (program.system?.brew ?? []).map((name) => join(dirname(brew), "../opt", name, "bin")) : [];
}

/**
 * The program's version folders that exist here, newest first.
 * @param {Program} program
 */
export function versionBins({ versionFolders = [] }) {
  return versionFolders.flatMap((pattern) => {
    const [before = "", after = ""] = pattern.split("*");
    const [parent, prefix] = [dirname(`${before}*`), basename(`${before}*`).slice(0, -1)];
    return (existsSync(parent) ? readdirSync(parent) : [])
      .filter((name) => name.startsWith(prefix))
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((name) => join(parent, name, after));
  });
}

/**
 * @param {Manager} manager
 * @param {string} name
 */
function offeredVersion({ query: [command, ...args], offered }, name) {
  const version = offered.exec(outputOf(command, [...args, name]) ?? "")?.[1] ?? "";
  return /\d/.test(version) ? version : "";
}

function canSudo() {
  // Without a terminal, nobody can answer a password prompt.
  return which("sudo") !== undefined && (process.stdin.isTTY || outputOf("sudo", ["-n", "true"]) !== undefined);
}
