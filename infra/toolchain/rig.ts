// A copy of the launcher on a pretend machine: a private PATH, an empty cache, and shell scripts for programs.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";

export const REDIS_8 = 'echo "Redis server v=8.0.1"';
export const LOCKED = { "node_modules/zod": { version: "4.0.0" } };

/** Scripts have only the private PATH, so they reach the system's utilities through this prefix. */
export const SYSTEM = "PATH=/usr/bin:/bin";

export type Machine = ReturnType<typeof createMachine>;

export function createMachine() {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "rienda toolchain ")));
  const path = (file: string) => join(home, file);
  const started: ChildProcess[] = [];
  onTestFinished(() => {
    for (const child of started) child.kill("SIGKILL");
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });

  function write(file: string, content: string) {
    mkdirSync(dirname(path(file)), { recursive: true });
    writeFileSync(path(file), content, { mode: 0o755 });
  }

  /** Writes a program that notes each of its calls, except those that ask for its version. */
  function script(file: string, body: string) {
    write(file, `#!/bin/sh\n[ "$1" = --version ] || echo "\${0##*/} $*" >> "$HOME/calls"\n${body}\n`);
  }

  function start(args: string[], { env = {} } = {}) {
    const child = spawn(process.execPath, args, {
      cwd: path("project"),
      env: { HOME: home, PATH: path("bin"), ...env },
      // In a session of its own, it behaves the same whether or not the tests run in a terminal.
      detached: true,
    });
    started.push(child);
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].on("data", (chunk) => {
        output[stream] += chunk;
      });
    }
    // "close" waits for every process that inherited the pipes, so one that is left behind fails the test.
    const done = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
    const prints = (text: string) => expect.poll(() => output.stdout + output.stderr).toContain(text);
    return { child, done, prints };
  }

  for (const part of ["bin", "infra/toolchain"]) {
    cpSync(join(import.meta.dirname, "../..", part), path(`project/${part}`), { recursive: true });
  }
  write("project/package.json", '{ "type": "module" }');
  write("project/package-lock.json", JSON.stringify({ packages: { "": {}, ...LOCKED } }));
  write("project/node_modules/.package-lock.json", JSON.stringify({ packages: LOCKED }));

  return {
    path,
    write,
    script,
    start,
    launch: (...command: string[]) => start(["infra/toolchain/run.mjs", ...command]),
    exists: (file: string) => existsSync(path(file)),
    calls: () => (existsSync(path("calls")) ? readFileSync(path("calls"), "utf8").trim().split("\n") : []),
  };
}

/** A machine that lacks nothing. */
export function createReadyMachine(): Machine {
  const machine = createMachine();
  machine.script("bin/redis-server", REDIS_8);
  return machine;
}
