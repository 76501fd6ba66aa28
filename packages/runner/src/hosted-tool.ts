import { digest, type ToolListing } from "@rienda/core";
import type { Mask } from "./masking.ts";
import type { Description } from "./protocol.ts";
import type { Runner } from "./runner.ts";
import { Session } from "./session.ts";

export interface HostedToolOptions {
  listing: ToolListing;
  description: Description;
  keyTtlMs: number | null;
  mask: Mask;
  /** The runner that described the tool, which stays warm. */
  runner: Runner;
  launch(): Runner;
  /** The file on disk is no longer the tool that was published. */
  onStale(): void;
}

const IDLE_MS = 10 * 60_000;

/** A loaded tool, with a runner that is replaced when it dies, times out, or has been idle for long. */
export class HostedTool {
  readonly listing: ToolListing;
  readonly keyTtlMs: number | null;
  readonly isReconcilable: boolean;
  readonly #options: HostedToolOptions;
  readonly #idleTimer: NodeJS.Timeout;
  #runner: Runner;
  #checked: Runner;

  constructor(options: HostedToolOptions) {
    this.#options = options;
    this.listing = options.listing;
    this.keyTtlMs = options.keyTtlMs;
    this.isReconcilable = options.description.hooks.includes("reconcile");
    this.#runner = options.runner;
    this.#checked = options.runner;
    this.#idleTimer = setTimeout(() => this.#runner.retire(), IDLE_MS).unref();
  }

  /** Waits for a warm runner, so that starting one is never charged to a claim's deadline. */
  async open(): Promise<Session | { lost: string }> {
    const { description, mask, launch, onStale } = this.#options;
    this.#idleTimer.refresh();
    if (!this.#runner.takesCalls) this.#runner = launch();
    const runner = this.#runner;
    const use = runner.use();
    if (runner !== this.#checked) {
      const greeting = await runner.greeting;
      // A schema's JSON may hold a fresh default on each load, so only what decides safety is compared.
      const essence = ({ hooks, settings, inputSchema }: Description): string =>
        digest([hooks, settings, Object.keys(inputSchema.properties ?? {})]);
      if (!("loaded" in greeting) || essence(greeting.loaded) !== essence(description)) {
        runner.kill();
        use[Symbol.dispose]();
        if ("kind" in greeting) return { lost: greeting.message };
        onStale();
        return {
          lost: mask.text(
            "failed" in greeting ? greeting.failed.message : "The tool's file has changed since it was loaded.",
          ),
        };
      }
      this.#checked = runner;
    }
    return new Session(runner, { description, mask, timeoutMs: this.listing.timeoutMs }, use);
  }

  /** Calls in flight finish first. */
  retire(): void {
    clearTimeout(this.#idleTimer);
    this.#runner.retire();
  }
}
