import type { ChildProcess } from "node:child_process";
import { fileURLToPath } from "node:url";
import { spawnTethered } from "@rienda/runner/tether";
import { until } from "./until.ts";

export const RIENDA = fileURLToPath(new URL("../../../bin/rienda.mjs", import.meta.url));

export type Variables = Record<string, string | undefined>;

interface ChildOptions {
  cwd?: string;
  env?: Variables;
  stdin?: "pipe";
}

export function basicVariables(): Variables {
  const { PATH, HOME, TMPDIR, RIENDA_CACHE_DIR, XDG_CACHE_HOME, NODE_COMPILE_CACHE } = process.env;
  return { PATH, HOME, TMPDIR, RIENDA_CACHE_DIR, XDG_CACHE_HOME, NODE_COMPILE_CACHE };
}

/** A real process that cannot outlive the tests. It sees none of the developer's own variables. */
export class Child implements AsyncDisposable {
  stdout = "";
  stderr = "";
  readonly exited: Promise<number | string>;
  readonly process: ChildProcess;
  hasExited = false;
  wasSignalled = false;

  constructor(command: string, args: string[], { env, ...options }: ChildOptions = {}) {
    this.process = spawnTethered(command, args, {
      ...options,
      env: { ...basicVariables(), ...env },
      orphanSignal: "KILL",
    });
    for (const name of ["stdout", "stderr"] as const) {
      this.process[name]?.setEncoding("utf8").on("data", (text: string) => {
        this[name] += text;
      });
    }
    this.exited = new Promise((resolve) => {
      this.process.once("close", (code, signal) => {
        this.hasExited = true;
        resolve(code ?? signal ?? "unknown");
      });
    });
  }

  static rienda(args: string[], options?: ChildOptions): Child {
    return new Child(process.execPath, [RIENDA, ...args], options);
  }

  get output(): string {
    return this.stdout + this.stderr;
  }

  /** Waits until the process has printed this. */
  async prints(pattern: RegExp): Promise<RegExpExecArray> {
    await until(`the output ${pattern}`, () => this.hasExited || pattern.test(this.output)).catch(() => {});
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`The process never printed ${pattern}. It printed:\n${this.output}`);
    return match;
  }

  signal(signal: NodeJS.Signals): void {
    this.wasSignalled = true;
    this.process.kill(signal);
  }

  stop(signal: NodeJS.Signals): Promise<number | string> {
    this.signal(signal);
    return this.exited;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop("SIGKILL");
  }
}

export interface Finished {
  code: number | string;
  stdout: string;
  stderr: string;
}

export async function runRienda(args: string[], options?: ChildOptions): Promise<Finished> {
  const child = Child.rienda(args, options);
  return { code: await child.exited, stdout: child.stdout, stderr: child.stderr };
}
