import { parse } from "node:path";
import { matchesAny } from "@rienda/core";
import { type Config, helpersStamp, overridesFor } from "@rienda/project";
import { digest, type Finding, isImported, type ToolListing } from "@rienda/protocol";
import { hashOfDependencies } from "./dependencies.ts";
import { linkFacts } from "./facts-links.ts";
import type { HostedTool } from "./hosted-tool.ts";
import { pick } from "./launch.ts";
import { loadAll, type Wanted } from "./load-all.ts";
import type { Loaded, LoadOptions } from "./loading.ts";
import type { Source } from "./source.ts";
import { findSources } from "./sources.ts";
import { WorkerSecrets } from "./worker-secrets.ts";

/** What a load found besides the sources that it loaded. */
interface Findings {
  errors: Finding[];
  /** All of the project's, those of other pools included. */
  sources: Source[];
  config: Config;
  lacksServer: boolean;
  secrets: WorkerSecrets;
}

/** A project's tools at one moment. */
export class Toolbox implements Disposable {
  readonly listings: ToolListing[];
  readonly errors: Finding[];
  /** The names, or globs, of the tools that did not load. */
  readonly broken: string[];
  readonly warnings: Finding[];
  readonly sources: Record<string, string>;
  /** An MCP server did not connect, and may yet. */
  readonly lacksServer: boolean;
  /** By the fingerprint of all that the load depended on. */
  readonly #loaded: Map<string, Loaded>;
  readonly #hosted: Map<string, HostedTool>;
  readonly #secrets: WorkerSecrets;

  private constructor(loaded: Map<string, Loaded>, { errors, sources, config, lacksServer, secrets }: Findings) {
    const all = [...loaded.values()];
    const inOrder = <Item extends { file: string }>(items: Item[]): Item[] =>
      items.sort((a, b) => a.file.localeCompare(b.file, "en"));
    const byName = Map.groupBy(
      all.flatMap(({ listings }) => listings),
      ({ name }) => name,
    );
    const clashes = [...byName.values()].filter(({ length }) => length > 1).flat();
    const clash = ({ name, file }: ToolListing): Finding => ({
      file,
      line: null,
      message: `Two tools are named ${name}, so neither is loaded.`,
      remedy: "Rename the file, or the source in rienda.yaml.",
    });
    const broken = [
      ...errors.map(({ file }) => parse(file).name),
      ...all.flatMap(({ broken }) => broken),
      ...clashes.map(({ name }) => name),
    ];
    const hosted = new Map(
      all
        .flatMap(({ hosted }) => hosted)
        .filter(({ listing }) => !clashes.includes(listing))
        .map((tool) => [tool.listing.name, tool]),
    );
    const poolOf = (name: string): string | undefined =>
      byName.get(name)?.[0]?.pool ?? sources.find((source) => offers(source, name))?.expected.pool;
    const isBroken = (name: string): boolean => matchesAny(broken, name);
    // A tool without its facts must not run, so it is treated as one that did not load.
    const factless = linkFacts({ hosted, names: [...byName.keys()], poolOf, isBroken }, config);
    for (const name of factless.keys()) hosted.delete(name);

    const unique = [...byName.values()].filter(({ length }) => length === 1).flat();
    this.listings = inOrder(unique.filter(({ name }) => !factless.has(name)));
    const found = [...errors, ...all.flatMap((source) => source.errors), ...clashes.map(clash), ...factless.values()];
    // Every tool that imports a broken helper reports it.
    this.errors = inOrder([...new Map(found.map((error) => [digest(error), error])).values()]);
    this.warnings = inOrder(all.flatMap(({ warnings }) => warnings));
    this.sources = Object.fromEntries(all.flatMap(({ texts }) => Object.entries(texts)));
    this.lacksServer = lacksServer;
    this.#loaded = loaded;
    this.broken = [...broken, ...factless.keys()];
    this.#hosted = hosted;
    this.#secrets = secrets;
  }

  /** A tool that fails to load keeps no other from loading. What has not changed since `earlier` is taken over, still warm. */
  static async load(options: LoadOptions, earlier?: Toolbox): Promise<Toolbox> {
    const { sources, errors } = findSources(options.project, options.config, options.env);
    const declaredIn = (all: Iterable<Loaded>): string[] =>
      [...all].flatMap(({ listings }) => listings.flatMap(({ env }) => env));
    const secrets = earlier ? earlier.#secrets : new WorkerSecrets();
    secrets.renew(options, sources, declaredIn(earlier ? earlier.#loaded.values() : []));
    const files = sources.map(({ file }) => file);
    const dependencies = hashOfDependencies(options.project);
    const helpers = helpersStamp(options.project, files) + dependencies;
    const loaded = new Map<string, Loaded>();
    const wanted: Wanted[] = [];
    const { only } = options;
    const needed = only === undefined ? undefined : [only, overridesFor(options.config, only).facts?.tool ?? only];
    const chosen = sources.filter((source) => !needed || needed.some((tool) => offers(source, tool)));
    const fingerprints = new Map(chosen.map((source) => [source, fingerprintOf(source, sources, helpers, options)]));
    for (const [source, fingerprint] of fingerprints) {
      const before = earlier ? earlier.#loaded.get(fingerprint) : undefined;
      const kept = before?.straggler?.result ?? before;
      const hasJustFailed = kept !== before && !kept?.runner;
      if (kept && (kept.straggler || hasJustFailed || isCurrent(kept, options))) loaded.set(fingerprint, kept);
      else wanted.push({ source, earlier: kept });
    }
    const fileCount = sources.filter(({ kind }) => !isImported(kind)).length;
    for (const [source, result] of await loadAll(wanted, fileCount, { ...options, secrets, dependencies }))
      loaded.set(fingerprints.get(source) ?? "", result);
    // A tool that computes its `env` shows those names only now.
    secrets.renew(options, sources, declaredIn(loaded.values()));
    const lacksServer = [...fingerprints].some(([{ kind, obstacle }, fingerprint]) => {
      const { runner, straggler, errors } = loaded.get(fingerprint) ?? {};
      return kind === "mcp" && !obstacle && !runner && !straggler && Boolean(errors?.length);
    });
    return new Toolbox(loaded, { errors, sources, config: options.config, lacksServer, secrets });
  }

  get(name: string): HostedTool | undefined {
    return this.#hosted.get(name);
  }

  /** Whether the project has this tool but could not load it, so that a call can wait for it to be mended. */
  isBroken(name: string): boolean {
    return matchesAny(this.broken, name) && !this.listings.some((listing) => listing.name === name);
  }

  /** Retires the runners that `successor` did not take over. Calls in flight finish first. */
  handOverTo(successor?: Toolbox): void {
    const kept = new Set(successor ? successor.#loaded.values() : []);
    for (const loaded of this.#loaded.values()) {
      const { straggler } = loaded;
      if (kept.has(loaded) || (straggler?.result && kept.has(straggler.result))) continue;
      loaded.runner?.retire();
      void straggler?.loading.then(({ runner }) => runner?.retire());
    }
  }

  [Symbol.dispose](): void {
    this.handOverTo();
  }
}

/** Whether a tool of this name would come from this source. */
function offers({ kind, name }: Source, tool: string): boolean {
  return isImported(kind) ? tool.startsWith(`${name}__`) : tool === name;
}

function isCurrent(loaded: Loaded, options: LoadOptions): boolean {
  const { runner, listings } = loaded;
  return runner?.isStale === false && listings.every((listing) => hasSameVariables(listing, loaded, options));
}

function hasSameVariables({ env: names }: ToolListing, { variables }: Loaded, { env }: LoadOptions): boolean {
  return digest(pick(env, names)) === variables;
}

function fingerprintOf(source: Source, all: Source[], helpers: string, { config }: LoadOptions): string {
  const { line: _line, ...own } = source;
  if (isImported(source.kind)) return digest([own, config.tools]);
  // One tool may import another.
  const mentioned = all.filter(({ name }) => source.text.includes(name)).map(({ text }) => text);
  return digest([own, mentioned, helpers]);
}
