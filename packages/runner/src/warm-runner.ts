import { setTimeout as sleep } from "node:timers/promises";
import { essenceOf } from "./essence.ts";
import type { Description } from "./protocol.ts";
import type { Runner } from "./runner.ts";

export interface WarmRunnerOptions {
  /** The runner that described the tools, if it was kept. */
  first: Runner | undefined;
  descriptions: Description[];
  /** An MCP server or a large OpenAPI document is slow to load, and a server may be about to add tools. */
  isServer: boolean;
  launch(): Runner;
  hasSameDependencies(): boolean;
  /** What is on disk is no longer what was published. */
  onStale?(): void;
}

const IDLE_MS = 10 * 60_000;
/** For a runner that described its tools, and has had no call. */
const UNUSED_MS = 20_000;
const RELOAD_WAIT_MS = 10_000;

/** One source's runner: started when a call needs it, and replaced when it dies, times out, or has been idle for long. */
export class WarmRunner {
  /** Its source is no longer what it described. */
  isStale = false;
  readonly #options: WarmRunnerOptions;
  #idleTimer: NodeJS.Timeout;
  readonly #retirement = Promise.withResolvers<void>();
  #runner: Runner | undefined;
  /** The greeting that was found to match what was published. */
  #checked: Runner["greeting"] | undefined;
  /** The runner has itself reported the change, so it knows the new tools. */
  #hasChanged = false;
  #isRetired = false;

  constructor(options: WarmRunnerOptions) {
    this.#options = options;
    if (options.first) this.#adopt(options.first);
    this.#idleTimer = this.#retireAfter(options.isServer ? IDLE_MS : UNUSED_MS);
  }

  /** Waits for a runner that has loaded, so that starting one is never charged to a claim's deadline. */
  async acquire(): Promise<{ runner: Runner; use: Disposable } | { lost: string }> {
    const { descriptions, launch, hasSameDependencies } = this.#options;
    // A reload is on its way. A call that did not wait for it would spend its tries on the old tool.
    if (this.isStale) await Promise.race([this.#retirement.promise, sleep(RELOAD_WAIT_MS, null, { ref: false })]);
    if (this.#isRetired) return { lost: "The tool was reloaded." };
    if (this.#checked) this.#idleTimer.refresh();
    else {
      clearTimeout(this.#idleTimer);
      this.#idleTimer = this.#retireAfter(IDLE_MS);
    }
    const runner = this.#runner?.takesCalls ? this.#runner : this.#adopt(launch());
    const use = runner.use();
    const latest = runner.greeting;
    if (latest === this.#checked) return { runner, use };

    const greeting = await latest;
    if ("loaded" in greeting && essenceOf(greeting.loaded) === essenceOf(descriptions) && hasSameDependencies()) {
      this.#checked = latest;
      return { runner, use };
    }
    runner.retire();
    use[Symbol.dispose]();
    if ("kind" in greeting) return { lost: greeting.message };
    if ("failed" in greeting) return { lost: greeting.failed.message };
    this.markStale();
    return { lost: "The tool has changed since it was loaded." };
  }

  markStale(): void {
    this.isStale = true;
    this.#options.onStale?.();
  }

  /** Gives up a runner whose server changed its tools. They may belong to its MCP session, which a new runner would lose. */
  handOverChanged(): Runner | undefined {
    const runner = this.#runner;
    if (!this.#hasChanged || !runner?.takesCalls) return undefined;
    this.#runner = undefined;
    return runner;
  }

  /** Calls in flight finish first. */
  retire(): void {
    this.#isRetired = true;
    this.#retirement.resolve();
    clearTimeout(this.#idleTimer);
    this.#runner?.retire();
  }

  #retireAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.#runner?.retire(), ms).unref();
  }

  #adopt(runner: Runner): Runner {
    this.#runner = runner;
    this.#hasChanged = false;
    runner.onChange = () => {
      this.#hasChanged = true;
      this.markStale();
    };
    return runner;
  }
}
