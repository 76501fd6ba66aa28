import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { outputOf } from "./find.mjs";
import { SetupError, SetupInterrupted } from "./report.mjs";

/** @typedef {{ code: number | null, signal: NodeJS.Signals | null }} Exit */

/** @type {NodeJS.Signals[]} */
const RELAYED = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

/**
 * Runs a command to its end. Until then, signals that would stop this process go to the command instead.
 * `orphanSignal` is what the command gets if this process dies all the same.
 * @param {string} command
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions & { orphanSignal: NodeJS.Signals }} options
 * @returns {Promise<Exit & { received: NodeJS.Signals | undefined }>}
 */
export async function supervise(command, args, { orphanSignal, ...options }) {
  /** @type {NodeJS.Signals | undefined} */
  let received;
  /** @param {NodeJS.Signals} signal */
  const relay = (signal) => {
    received = signal;
    // A terminal sends its keys' signals to the child too, and many programs take a second one as "quit now".
    const typed = (signal === "SIGINT" || signal === "SIGQUIT") && isInForeground();
    if (!typed) child.kill(signal);
  };
  for (const signal of RELAYED) process.on(signal, relay);
  const child = spawn(command, args, { stdio: "inherit", ...options });
  tieToThisProcess(child, orphanSignal);
  try {
    const [code, signal] = await once(child, "exit");
    return { code, signal, received };
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    throw new SetupError(`Cannot run "${command}" (${code}).`, "Check that it is installed and on PATH.");
  } finally {
    for (const signal of RELAYED) process.off(signal, relay);
  }
}

/**
 * Runs one step of an installation, with its output on stderr, and tells whether it succeeded.
 * @param {string} command
 * @param {string[]} args
 * @param {{ cwd?: string, env?: NodeJS.ProcessEnv }} [options]
 */
export async function runStep(command, args, options) {
  const exit = await supervise(command, args, { ...options, stdio: ["ignore", 2, 2], orphanSignal: "SIGKILL" });
  if (exit.received) throw new SetupInterrupted(exit.received);
  return exit.code === 0;
}

/**
 * Sends `signal` to the child if this process dies first. No handler runs on `kill -9`,
 * but the kernel closes our pipes, and a small shell waits for that.
 * @param {import("node:child_process").ChildProcess} child
 * @param {NodeJS.Signals} signal
 */
export function tieToThisProcess(child, signal) {
  if (child.pid === undefined) return;
  const script = `read -r _; kill -s ${signal.slice("SIG".length)} ${child.pid}`;
  const watcher = spawn("/bin/sh", ["-c", script], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  // The child still works unwatched on a system that has no shell.
  watcher.on("error", () => {});
  child.once("exit", () => watcher.kill("SIGKILL"));
}

function isInForeground() {
  const [group, terminalGroup] = existsSync("/proc/self/stat")
    ? groupsFromProc()
    : (outputOf("/bin/ps", ["-o", "pgid=", "-o", "tpgid=", "-p", String(process.pid)]) ?? "").trim().split(/\s+/);
  return terminalGroup !== undefined && group === terminalGroup;
}

function groupsFromProc() {
  const stat = readFileSync("/proc/self/stat", "utf8");
  const [_state, _parent, group, _session, _terminal, terminalGroup] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return [group, terminalGroup];
}
