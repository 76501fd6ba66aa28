import { type ChildProcess, spawn } from "node:child_process";

export interface TetherOptions {
  cwd?: string;
  env: NodeJS.ProcessEnv;
  /** What the child's process group gets when this process is gone. */
  orphanSignal: "KILL" | "TERM" | "INT";
  stdin?: "ignore" | "pipe";
}

/**
 * Starts a program in a process group of its own that cannot outlive this process, even after `kill -9`.
 * A small shell in the group waits on a pipe that only this process holds open. Unlike a check inside the child,
 * that works when the child's event loop is blocked, and takes the child's own children with it.
 * Descriptors 1 to 3 are pipes. A terminal's Ctrl-C does not reach the group, so its owner decides when it stops.
 */
export function spawnTethered(
  command: string,
  args: string[],
  { cwd, env, orphanSignal, stdin = "ignore" }: TetherOptions,
): ChildProcess {
  const script = `(exec >/dev/null 2>&1 3>&-; read _ <&4; kill -${orphanSignal} 0) & exec "$@" 4<&-`;
  const child = spawn("/bin/sh", ["-c", script, "rienda-tether", command, ...args], {
    cwd,
    env,
    detached: true,
    stdio: [stdin, "pipe", "pipe", "pipe", "pipe"],
  });
  child.stdio[4]?.on("error", () => {});
  child.once("exit", () => {
    killGroup(child);
    child.stdio[4]?.destroy();
  });
  return child;
}

export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The group is already gone.
  }
}
