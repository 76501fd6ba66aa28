import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { type Config, type Environment, overridesFor } from "@rienda/project";
import { proxySecrets } from "@rienda/project/proxy";
import { digest, type Finding, isImported, type RiendaError, type ToolListing } from "@rienda/protocol";
import { hashOfDependencies } from "./dependencies.ts";
import { HostedTool } from "./hosted-tool.ts";
import { titleOf } from "./imported-sources.ts";
import { type Command, pick } from "./launch.ts";
import { DEFAULT_MEMORY_BYTES, type Listed, listTool } from "./listing.ts";
import { maskFor } from "./masking.ts";
import type { Description, LoadFailure } from "./protocol.ts";
import { type Launch, type Runner, RunnerProcess } from "./runner.ts";
import { onPath, SANDBOX_REMEDY, sandboxed } from "./sandbox.ts";
import type { Source } from "./source.ts";
import { WarmRunner } from "./warm-runner.ts";
import { WorkerSecrets } from "./worker-secrets.ts";

export interface LoadOptions {
  project: string;
  config: Config;
  env: Environment;
  /** Tools of other pools are described, without their variables, and never run. */
  serves(pool: string): boolean;
  onOutput?(source: string, line: string): void;
  onStale?(): void;
  /** Load only the source of this tool. */
  only?: string;
  /** Do not wait for a source that is far slower than the others; `onStale` is called when it has loaded. */
  leavesStragglers?: boolean;
  /** By default, those that this source alone shows. */
  secrets?: WorkerSecrets;
  /** From `hashOfDependencies`, so that many sources need only one reading. */
  dependencies?: string;
  /** By default, a process of its own. */
  startRunner?: ((launch: Launch, source: Source) => Runner) | undefined;
}

/** What came of loading one source. */
export interface Loaded {
  listings: ToolListing[];
  hosted: HostedTool[];
  /** The names, or globs, of its tools that did not load. */
  broken: string[];
  errors: Finding[];
  warnings: Finding[];
  /** The source of each tool, by name, with any secret pasted into it masked. */
  texts: Record<string, string>;
  /** A digest of the variables that it was started with. */
  variables?: string;
  runner?: WarmRunner;
  /** Set while it is still loading. */
  straggler?: Straggler;
  /** It failed after being left behind, so the next attempt is not waited for. */
  wasLate?: boolean;
}

/** A load that outlasted the toolbox that began it. A later toolbox takes its result. */
export interface Straggler {
  loading: Promise<Loaded>;
  result?: Loaded;
}

const NOTHING: Loaded = { listings: [], hosted: [], broken: [], errors: [], warnings: [], texts: {} };

export interface HeadStart {
  /** What a first load showed the tool to declare, where that differed from what its text suggested. */
  known?: Source["expected"];
  /** What a survey found, so that no runner is needed yet. */
  surveyed?: Description | undefined;
  /** A runner that is already there. */
  running?: Runner | undefined;
  /** End the runner once it has described its tools. The first call starts another. */
  staysCold?: boolean;
}

/** What stands for a source until it has loaded. Its calls wait, as those of a broken tool do. */
export function stillLoading(source: Source, straggler: Straggler): Loaded {
  const message = `${isImported(source.kind) ? titleOf(source.kind, source.name) : "It"} is still loading, and the other tools went ahead.`;
  const errors = [{ file: source.file, line: source.line, message, remedy: "Move slow work out of its start-up." }];
  return { ...NOTHING, broken: [namesOf(source)], errors, straggler };
}

function namesOf({ kind, name }: Source): string {
  return isImported(kind) ? `${name}__*` : name;
}

export async function loadSource(source: Source, options: LoadOptions, start: HeadStart = {}): Promise<Loaded> {
  const { known, surveyed, running, staysCold } = start;
  const { config, env, serves, onOutput, onStale, startRunner = (launch) => new RunnerProcess(launch) } = options;
  const expected = known ?? source.expected;
  const isOurs = serves(expected.pool);
  if (isImported(source.kind) && !isOurs) return NOTHING;
  const variablesOf = (tool: Source["expected"]): Record<string, string> =>
    serves(tool.pool) ? pick(env, tool.env) : {};
  const variables = variablesOf(expected);
  const own = { ...proxySecrets(env), ...source.secrets, ...variables };
  const mask = (options.secrets ?? new WorkerSecrets().renew(options, [source])).maskWith(own);
  // Another pool's tool may fail only for want of its variables; its own worker will say.
  const refused = ({ message, remedy, ...place }: Omit<LoadFailure, "line"> & Partial<LoadFailure>): Loaded => ({
    ...NOTHING,
    broken: [namesOf(source)],
    errors: isOurs
      ? findingsOf(
          { line: null, ...place, message: mask.text(message), remedy: mask.text(remedy) },
          source,
          options.project,
        )
      : [],
  });

  const command = source.obstacle ?? commandFor(source, variables);
  if ("remedy" in command) return refused(command);
  let memoryBytes = source.overrides.memory ?? DEFAULT_MEMORY_BYTES;
  let lastOutput = "";
  const launch = (): Runner =>
    startRunner(
      {
        ...command,
        memoryBytes: () => memoryBytes,
        onOutput(line) {
          lastOutput = mask.text(line);
          onOutput?.(source.name, lastOutput);
        },
      },
      source,
    );
  const dependencies = isImported(source.kind) ? "" : (options.dependencies ?? hashOfDependencies(options.project));
  const first = surveyed ? undefined : (running ?? launch());
  const greeting = (await first?.greeting) ?? { loaded: [surveyed as Description] };
  if (!("loaded" in greeting)) {
    first?.kill();
    const said = lastOutput ? ` It last printed: ${lastOutput.slice(0, 500)}` : "";
    const remedy = lastOutput.startsWith("bwrap: ") ? SANDBOX_REMEDY : "It must load without exiting.";
    return refused("failed" in greeting ? greeting.failed : { message: greeting.message + said, remedy });
  }

  const results = greeting.loaded
    .filter(({ isUnusable }) => !isUnusable)
    .map((described) => ({
      described,
      listed: described.fault
        ? { ...described.fault, message: `${described.name}: ${described.fault.message}` }
        : listTool(source, described, overridesFor(config, described.name), (name) => !isOurs || Boolean(env[name])),
    }));
  const good = results.filter(
    (result): result is { described: Description; listed: Listed } => "listing" in result.listed,
  );
  const errors = results.flatMap(({ listed }) => ("listing" in listed ? [] : refused(listed).errors));
  const actual = good[0]?.listed;
  if (
    actual &&
    !known &&
    (digest(variablesOf(actual.listing)) !== digest(variables) || serves(actual.listing.pool) !== isOurs)
  ) {
    first?.retire();
    return loadSource(source, options, { known: actual.listing, staysCold });
  }

  const described = {
    ...NOTHING,
    listings: good.map(({ listed }) => listed.listing),
    broken: results.flatMap(({ described, listed }) => ("listing" in listed ? [] : described.name)),
    errors,
    texts: Object.fromEntries(
      good.map(({ described }) => [described.name, mask.text(described.source ?? source.text)]),
    ),
  };
  if (!actual || !serves(actual.listing.pool)) {
    first?.retire();
    return described;
  }
  memoryBytes = actual.memoryBytes;
  if (staysCold) first?.kill();
  const runner = new WarmRunner({
    first: staysCold ? undefined : first,
    descriptions: greeting.loaded,
    isServer: isImported(source.kind),
    launch,
    hasSameDependencies: () => isImported(source.kind) || hashOfDependencies(options.project) === dependencies,
    onStale,
  });
  const leftOut = greeting.loaded
    .filter(({ isUnusable }) => isUnusable)
    .flatMap(({ name, warnings }) =>
      warnings.map(({ message, remedy }) => ({
        file: source.file,
        line: source.line,
        message: `${name}: ${message}`,
        remedy,
      })),
    );
  const masks = { mask, argsMask: maskFor(own) };
  const setup = { dependencies, variables, command };
  const hosted = good.map(({ listed, described }) => new HostedTool(listed, described, runner, { masks, setup }));
  return {
    ...described,
    hosted,
    runner,
    variables: digest(variables),
    warnings: [...good.flatMap(({ listed }) => listed.warnings), ...leftOut],
  };
}

/** A mistake in a helper is reported where it is, and the tool says why it is missing. */
function findingsOf(failure: LoadFailure, source: Source, project: string): Finding[] {
  const { message, remedy, line, helper, file: named = source.file } = failure;
  const own = { file: named, line: named === source.file ? (line ?? source.line) : line };
  if (!helper) return [{ ...own, message, remedy }];
  const file = relative(realpathSync(project), helper.path);
  const place = helper.line ? `${file}:${helper.line}` : file;
  return [
    { file, line: helper.line, message, remedy },
    { ...own, message: "A file that it imports does not load.", remedy: `Correct ${place}.` },
  ];
}

function commandFor(
  { command, kind, overrides: { sandbox } }: Source,
  variables: Record<string, string>,
): Command | { message: string; remedy: string } {
  if (kind === "python" && !command.command.includes("/") && !onPath(command.command, command.env.PATH)) {
    return {
      message: `${command.command} is not on PATH.`,
      remedy: "Install Python 3.9 or later, create a .venv in the project, or set RIENDA_PYTHON.",
    };
  }
  const full = { ...command, env: { ...command.env, ...variables } };
  try {
    return sandbox ? sandboxed(full, sandbox) : full;
  } catch (error) {
    const { message, remedy = "Check the sandbox's writable paths." } = error as Error & Partial<RiendaError>;
    return { message, remedy };
  }
}
