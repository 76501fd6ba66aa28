import { availableParallelism } from "node:os";
import { DEFAULT_POOL, digest, type Finding, type ToolListing } from "@rienda/core";
import {
  apparentSettings,
  type Config,
  type Environment,
  findToolFiles,
  overridesFor,
  type ToolFile,
} from "@rienda/project";
import { HostedTool } from "./hosted-tool.ts";
import { launchOf, pick } from "./launch.ts";
import { listTool } from "./listing.ts";
import { maskFor } from "./masking.ts";
import { Runner } from "./runner.ts";

export interface ToolboxOptions {
  project: string;
  config: Config;
  env: Environment;
  /** Tools of other pools are described, without their variables, and never run. */
  serves(pool: string): boolean;
  onOutput(tool: string, line: string): void;
  onStale(): void;
}

/** A project's tools at one moment. */
export class Toolbox implements Disposable {
  readonly listings: ToolListing[] = [];
  readonly errors: Finding[] = [];
  readonly warnings: Finding[] = [];
  readonly sources = new Map<string, string>();
  readonly #hosted = new Map<string, HostedTool>();
  readonly #options: ToolboxOptions;

  private constructor(options: ToolboxOptions) {
    this.#options = options;
  }

  /** A tool that fails to load keeps no other from loading. */
  static async load(options: ToolboxOptions): Promise<Toolbox> {
    const toolbox = new Toolbox(options);
    const { files, errors } = findToolFiles(options.project);
    toolbox.errors.push(...errors);
    const queue = files.values();
    const lanes = Array.from({ length: availableParallelism() * 2 }, async () => {
      for (const file of queue) await toolbox.#load(file);
    });
    await Promise.all(lanes);
    for (const list of [toolbox.listings, toolbox.errors, toolbox.warnings])
      list.sort((a, b) => a.file.localeCompare(b.file, "en"));
    return toolbox;
  }

  get(name: string): HostedTool | undefined {
    return this.#hosted.get(name);
  }

  /** Calls in flight finish first. */
  [Symbol.dispose](): void {
    for (const tool of this.#hosted.values()) tool.retire();
  }

  async #load(file: ToolFile, known?: { env: string[]; pool: string }): Promise<void> {
    const { project, config, env, serves, onOutput, onStale } = this.#options;
    const overrides = overridesFor(config, file.name);
    const expected = known ?? { ...apparentSettings(file), ...overrides };
    const variablesOf = (tool: { env: string[]; pool: string | undefined }): Record<string, string> =>
      serves(tool.pool ?? DEFAULT_POOL) ? pick(env, tool.env) : {};
    const variables = variablesOf(expected);
    const mask = maskFor(variables);
    const launch = (): Runner =>
      new Runner({
        ...launchOf(project, file, env, variables),
        onOutput: (line) => onOutput(file.name, mask.text(line)),
      });

    const runner = launch();
    const greeting = await runner.greeting;
    const refuse = ({ message, ...finding }: Finding): void => {
      runner.kill();
      // Another pool's tool may have failed only for want of its variables; its own worker will say.
      if (serves(expected.pool ?? DEFAULT_POOL)) this.errors.push({ ...finding, message: mask.text(message) });
    };
    if ("kind" in greeting)
      return refuse({
        file: file.file,
        line: null,
        message: greeting.message,
        remedy: "The file must load without exiting.",
      });
    if ("failed" in greeting) return refuse({ file: file.file, ...greeting.failed });
    const listed = listTool(file, greeting.loaded, overrides);
    if (!("listing" in listed)) return refuse(listed);

    const { listing, keyTtlMs, warnings } = listed;
    if (!known && digest(variablesOf(listing)) !== digest(variables)) {
      runner.kill();
      return this.#load(file, listing);
    }
    this.listings.push(listing);
    this.sources.set(file.name, mask.text(file.source));
    if (!serves(listing.pool)) return runner.kill();
    this.warnings.push(...warnings);
    this.#hosted.set(
      file.name,
      new HostedTool({ listing, keyTtlMs, description: greeting.loaded, mask, runner, launch, onStale }),
    );
  }
}
