import { appendFile, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { judgedNamesOf } from "@rienda/core";
import { type Publication, untilAnswered } from "@rienda/engine";
import type { ToolPort } from "@rienda/engine/ports";
import { recountLimits } from "@rienda/engine/store/recount";
import { type ServiceContext, SettingsGuard } from "@rienda/host";
import {
  type Config,
  choosePolicy,
  forgottenEnv,
  idleGuards,
  invalidProject,
  loadPolicy,
  misspeltEnvs,
  neededVariables,
  type PolicyFile,
  type PolicyNames,
  policyEnvOf,
  policyNames,
  readConfig,
  readEnvironment,
  unmatchedNames,
  unsetEnvs,
} from "@rienda/project";
import { DEFAULT_POOL, describeFinding, EVERY_POOL, iso, printable } from "@rienda/protocol";
import type { Trial, TrialResult } from "@rienda/records";
import { type HostedTool, type LoadOptions, Toolbox, tryLoading } from "@rienda/runner";

const POLICY_WARNING = "The policy needs attention.";

export interface Hosting extends Pick<LoadOptions, "startRunner"> {
  /** It may be `*`, for every pool that the project's tools name. */
  pool: string;
}

/** The tools and the policy that this worker has now. A reload that fails leaves the last good ones. */
export class LoadedProject implements ToolPort, Disposable {
  readonly #context: ServiceContext;
  readonly #hosting: Hosting;
  readonly #configAtStart: Config;
  readonly #guard: SettingsGuard;
  readonly env: string;
  policy: PolicyFile;
  #toolbox: Toolbox;
  /** The policy's unmatched names at the last load. Reloads can be frequent, so each is logged once. */
  #unmatched = new Set<string>();
  #exported: string[] = [];
  /** The exported variables to which `.env` gave another value at the last load. */
  #shadowed = new Set<string>();

  private constructor(context: ServiceContext, hosting: Hosting, policy: PolicyFile, toolbox: Toolbox, config: Config) {
    this.#configAtStart = config;
    this.env = policyEnvOf(context.env);
    this.policy = policy;
    this.#context = context;
    this.#hosting = hosting;
    this.#guard = new SettingsGuard(context.store);
    this.#toolbox = toolbox;
  }

  /** It needs no store. Call `confirm` before any work is taken. */
  static async open(context: ServiceContext, hosting: Hosting): Promise<LoadedProject> {
    const policy = readPolicy(context);
    const options = loadOptions(context, hosting);
    const { toolbox, names, variables } = await loadToolbox(context, options);
    const loaded = new LoadedProject(context, hosting, policy, toolbox, options.config);
    loaded.#warnOfUnmatched(names);
    loaded.#noteExported(variables);
    return loaded;
  }

  /** Throws if a file that the store has had was empty or missing at the start. */
  async confirm(): Promise<void> {
    await this.#acceptPolicy(this.policy);
    await this.#guard.accept(this.#configAtStart);
  }

  get publication(): Publication {
    const { listings, errors, broken, sources } = this.#toolbox;
    return { tools: listings, errors, broken, sources, exported: this.#exported };
  }

  get pools(): Set<string> {
    const { pool: own } = this.#hosting;
    return new Set(own === EVERY_POOL ? [DEFAULT_POOL, ...this.#toolbox.listings.map(({ pool }) => pool)] : [own]);
  }

  get lacksServer(): boolean {
    return this.#toolbox.lacksServer;
  }

  tool(name: string): HostedTool | undefined {
    return this.#toolbox.get(name);
  }

  isBroken(name: string): boolean {
    return this.#toolbox.isBroken(name);
  }

  /** The policy applies at once, even if the tools then fail to reload, so it has a step of its own. */
  async reloadPolicy(): Promise<void> {
    const policy = readPolicy(this.#context, this.policy);
    await this.#acceptPolicy(policy);
    this.policy = policy;
  }

  async reloadTools(): Promise<void> {
    const options = await this.#acceptedOptions();
    const { toolbox: fresh, names, variables } = await loadToolbox(this.#context, options, this.#toolbox);
    this.#toolbox.handOverTo(fresh);
    this.#toolbox = fresh;
    this.#warnOfUnmatched(names);
    this.#noteExported(variables);
  }

  async try({ file, pool }: Trial): Promise<TrialResult | undefined> {
    const options = await this.#acceptedOptions();
    return options.serves(pool) ? tryLoading(file, options) : undefined;
  }

  /** Only the store knows that a name in the policy used to be a tool's, or which environment workers have had. */
  async #acceptPolicy(policy: PolicyFile): Promise<void> {
    const { project, env, readEnv, store } = this.#context;
    const named = [...new Set([...policy.rules, ...policy.limits].flatMap(({ tool }) => tool))];
    const sources = await untilAnswered(store, () => Promise.all(named.map((name) => store.catalog.source(name))));
    const formerTools = named.filter((_, index) => sources[index] !== null);
    const published = (await untilAnswered(store, () => store.catalog.tools())).policy;
    const idle = [
      ...idleGuards(policy, project, readConfig(project, readEnv()), formerTools),
      ...forgottenEnv(policy, env, published?.env),
    ];
    if (idle.length > 0) throw invalidProject(idle);
    await this.#guard.accept(policy);
    await untilAnswered(store, () => recountLimits(store, policy, this.env));
  }

  async #acceptedOptions(): Promise<LoadOptions> {
    const options = loadOptions(this.#context, this.#hosting);
    await this.#guard.accept(options.config);
    return options;
  }

  #noteExported(variables: string[]): void {
    const { project, exported, log } = this.#context;
    const written = readEnvironment(project, {});
    this.#exported = variables.filter((name) => exported[name] !== undefined);
    const shadowed = new Set(this.#exported.filter((name) => written[name] && written[name] !== exported[name]));
    for (const name of shadowed.difference(this.#shadowed)) {
      const reason = `The worker was started with ${name}, and that value wins. Start it without, to use the one in .env.`;
      log.warn({ reason }, "A variable in .env is not used.");
    }
    this.#shadowed = shadowed;
  }

  #warnOfUnmatched(names: PolicyNames): void {
    const unmatched = new Set(unmatchedNames(this.policy, names).map(describeFinding));
    for (const reason of unmatched.difference(this.#unmatched)) this.#context.log.warn({ reason }, POLICY_WARNING);
    this.#unmatched = unmatched;
  }

  [Symbol.dispose](): void {
    this.#toolbox[Symbol.dispose]();
  }
}

function readPolicy({ project, env, readEnv, log }: ServiceContext, inForce?: PolicyFile): PolicyFile {
  const read = loadPolicy(project);
  if (Array.isArray(read)) throw invalidProject(read);
  const { policy, warning } = choosePolicy(read, inForce);
  const ofEnvs = [...misspeltEnvs(policy, env), ...unsetEnvs(policy, env)];
  const idle = [...idleGuards(policy, project, readConfig(project, readEnv())), ...ofEnvs];
  if (idle.length > 0) throw invalidProject(idle);
  if (warning) log.warn({ reason: describeFinding(warning) }, POLICY_WARNING);
  return policy;
}

function loadOptions(
  { project, readEnv, log, requestReload }: ServiceContext,
  { pool, startRunner }: Hosting,
): LoadOptions {
  const env = readEnv();
  return {
    project,
    env,
    config: readConfig(project, env),
    serves: (name) => pool === EVERY_POOL || name === pool,
    onOutput: (tool, output) => log.info({ tool, output }, "A tool printed."),
    onStale: requestReload,
    leavesStragglers: true,
    startRunner,
  };
}

async function loadToolbox(
  context: ServiceContext,
  options: LoadOptions,
  earlier?: Toolbox,
): Promise<{ toolbox: Toolbox; names: PolicyNames; variables: string[] }> {
  const { project, log } = context;
  const toolbox = await Toolbox.load(options, earlier);
  const reported = new Set(earlier?.errors.map(describeFinding));
  const fresh = toolbox.errors.map(describeFinding).filter((reason) => !reported.has(reason));
  for (const reason of fresh) log.error({ reason }, "A tool was not loaded.");
  await appendToErrorLog(project, fresh);
  const known = new Set(earlier?.warnings.map(describeFinding));
  for (const reason of new Set(toolbox.warnings.map(describeFinding)).difference(known))
    log.warn({ reason }, "A tool needs attention.");
  const loaded = toolbox.listings.flatMap(judgedNamesOf);
  const variables = neededVariables(project, options.config, toolbox.listings).map(({ name }) => name);
  return { toolbox, names: policyNames(project, options.config, loaded), variables };
}

async function appendToErrorLog(project: string, errors: string[]): Promise<void> {
  if (errors.length === 0) return;
  const folder = join(project, ".rienda", "logs");
  const lines = errors.map((error) => `${iso(Date.now())} ${printable(error).replaceAll("\n", " ")}\n`);
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await appendFile(join(folder, "tool-errors.log"), lines.join(""));
  } catch {
    // In production the project is often read-only, and the service's own log has the same lines.
  }
}
