import { DEFAULT_POOL, describeFinding, digest, type TaskState } from "@rienda/core";
import { readConfig, readEnvironment } from "@rienda/project";
import { type CallContext, type HostedTool, Toolbox } from "@rienda/runner";
import type { Halts, ServiceContext } from "@rienda/service";
import type { Publication, Store } from "@rienda/store";

export interface Worker {
  store: Store;
  workshop: Workshop;
  halts: Halts;
  leaseMs: number;
}

export const EVERY_POOL = "*";

/** The tools that this worker serves now. A reload replaces them all at once, or not at all. */
export class Workshop implements Disposable {
  readonly #context: ServiceContext;
  readonly #pool: string;
  #toolbox: Toolbox;

  private constructor(context: ServiceContext, pool: string, toolbox: Toolbox) {
    this.#context = context;
    this.#pool = pool;
    this.#toolbox = toolbox;
  }

  static async open(context: ServiceContext, pool: string): Promise<Workshop> {
    return new Workshop(context, pool, await loadToolbox(context, pool));
  }

  get publication(): Publication {
    const { listings, errors, sources } = this.#toolbox;
    return { tools: listings, errors, sources: Object.fromEntries(sources) };
  }

  get pools(): Set<string> {
    return new Set(
      this.#pool === EVERY_POOL ? [DEFAULT_POOL, ...this.#toolbox.listings.map(({ pool }) => pool)] : [this.#pool],
    );
  }

  tool(name: string): HostedTool | undefined {
    return this.#toolbox.get(name);
  }

  async reload(): Promise<void> {
    const fresh = await loadToolbox(this.#context, this.#pool);
    this.#toolbox[Symbol.dispose]();
    this.#toolbox = fresh;
  }

  [Symbol.dispose](): void {
    this.#toolbox[Symbol.dispose]();
  }
}

async function loadToolbox({ project, log, requestReload }: ServiceContext, pool: string): Promise<Toolbox> {
  const env = readEnvironment(project, process.env);
  const toolbox = await Toolbox.load({
    project,
    env,
    config: readConfig(project, env),
    serves: (name) => pool === EVERY_POOL || name === pool,
    onOutput: (tool, output) => log.info({ tool, output }, "A tool printed."),
    onStale: requestReload,
  });
  for (const error of toolbox.errors) log.error({ reason: describeFinding(error) }, "A tool was not loaded.");
  return toolbox;
}

export function contextOf(state: TaskState, toolCallId: string): CallContext {
  // The trace's random id keeps the key from being guessed, or met in another installation.
  const idempotencyKey = digest([state.trace.spanId, toolCallId]);
  return { taskId: state.id, toolCallId, idempotencyKey, metadata: state.metadata };
}
