import type { KeyVersion } from "@rienda/engine/ports";
import type { ConfiguredFacts, Safeguards } from "@rienda/project";
import type { ToolListing } from "@rienda/protocol";
import { configuredFacts, type FactsLookup, type OpenRead } from "./configured-facts.ts";
import { keyVersionOf, type Setup } from "./key-version.ts";
import type { Listed } from "./listing.ts";
import type { Description } from "./protocol.ts";
import { type HandledTool, type Masks, RunnerHandle } from "./runner-handle.ts";
import type { WarmRunner } from "./warm-runner.ts";

interface Surroundings {
  masks: Masks;
  setup: Setup;
}

/** A tool that this worker runs. */
export class HostedTool {
  readonly listing: ToolListing;
  readonly keyTtlMs: number | null;
  readonly keyVersion: KeyVersion | undefined;
  readonly isReconcilable: boolean;
  readonly safeguards: Safeguards;
  readonly facts: ConfiguredFacts | undefined;
  readonly #lookUp: FactsLookup | undefined;
  #factsTool: HostedTool | undefined;
  readonly #description: Description;
  readonly #runner: WarmRunner;
  readonly #masks: Masks;
  readonly #keyOf: Listed["keyOf"];
  readonly #concurrency: number;
  /** By owner. The first owner is next, and then goes to the back. */
  readonly #waiting = new Map<string, (() => void)[]>();
  #running = 0;

  constructor(listed: Listed, description: Description, runner: WarmRunner, { masks, setup }: Surroundings) {
    const { listing, keyTtlMs, keyOf, facts, concurrency } = listed;
    this.listing = listing;
    this.keyTtlMs = keyTtlMs;
    this.keyVersion = keyVersionOf(listed, setup);
    this.isReconcilable = description.hooks.includes("reconcile");
    this.safeguards = {
      hasKey: keyOf !== undefined || description.hooks.includes("key"),
      hasFacts: facts !== undefined || description.hooks.includes("facts"),
      asksItself: description.hooks.includes("approval") ? !description.waivesApproval : undefined,
    };
    this.facts = facts;
    this.#lookUp = facts && configuredFacts(facts);
    this.#description = description;
    this.#runner = runner;
    this.#masks = masks;
    this.#keyOf = keyOf;
    this.#concurrency = concurrency;
  }

  /** Each toolbox sets this anew, because it may keep this tool and reload the other. */
  takeFactsFrom(read: HostedTool | undefined): void {
    this.#factsTool = read;
  }

  /** Whether a call would have to wait for a permit. */
  get isBusy(): boolean {
    return this.#running >= this.#concurrency;
  }

  /**
   * Whether enough calls are waiting already to keep the tool busy. More would only take the worker's slots, but each
   * owner may have one in the line, so that nobody's backlog keeps another out of it.
   */
  isSwampedFor(owner: string): boolean {
    const waiting = this.#waiting.values().reduce((sum, { length }) => sum + length, 0);
    return waiting >= this.#concurrency && this.#waiting.has(owner);
  }

  /** Waits for a permit and a warm runner. `lost` means that nothing of the tool ran. */
  async open(owner: string, installationSecret: () => Promise<string>): Promise<RunnerHandle | { lost: string }> {
    if (this.isBusy) await this.#waitForPermit(owner);
    else this.#running++;
    const acquired = await this.#runner.acquire();
    if ("lost" in acquired) {
      this.#releasePermit();
      return { lost: this.#masks.mask.text(acquired.lost) };
    }
    const lookUp = this.#lookUp;
    const openRead: OpenRead = async () => {
      const read = this.#factsTool;
      if (!read) return { lost: "The tool that gives its facts is not loaded." };
      const handle = await read.open(owner, installationSecret);
      return "lost" in handle ? handle : { handle, timeoutMs: read.listing.timeoutMs };
    };
    const tool: HandledTool = {
      description: this.#description,
      ...this.#masks,
      timeoutMs: this.listing.timeoutMs,
      isRead: this.listing.effect === "read",
      isSerial: this.#concurrency === 1,
      keyOf: this.#keyOf,
      factsOf: lookUp && ((args, context) => lookUp(args, context, openRead)),
      installationSecret,
      onOutdated: () => this.#runner.markStale(),
    };
    return new RunnerHandle(acquired.runner, tool, () => {
      acquired.use[Symbol.dispose]();
      this.#releasePermit();
    });
  }

  #waitForPermit(owner: string): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const own = this.#waiting.get(owner);
    if (own) own.push(resolve);
    else this.#waiting.set(owner, [resolve]);
    return promise;
  }

  #releasePermit(): void {
    const [first] = this.#waiting;
    if (!first) {
      this.#running--;
      return;
    }
    const [owner, [next, ...rest]] = first;
    this.#waiting.delete(owner);
    if (rest.length > 0) this.#waiting.set(owner, rest);
    next?.();
  }
}
