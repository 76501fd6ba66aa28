import { DEFAULT_BUDGET, mintTaskId, NO_POLICY, type OwedJob, owed, type TaskState } from "@rienda/core";
import { Halts, HandOffs, handleCall, handlePark, handleReconcile } from "@rienda/engine";
import type { Clock, Log, ModelPort, Reconciliation, ServedTool } from "@rienda/engine/ports";
import { handleTurn, Situations } from "@rienda/engine/turn";
import { memoryAdapter } from "@rienda/memory-store";
import { EVERY_POOL, type Json, type RunOutcome, type TaskSpec, type ToolListing, versioned } from "@rienda/protocol";
import { ServiceStore } from "@rienda/records";
import { layFiles } from "@rienda/runner";
import { LEASE_MS, START, TIMEOUT_MS, taskSpec, vote } from "../../../packages/core/test/builders.ts";

const AGENT = versioned({
  ...{ name: "clerk", description: "", instructions: "Pay.", model: "mock", fallback: [], settings: {} },
  ...{ contextWindow: null, tools: ["pay"], expectCalls: [], budget: DEFAULT_BUDGET, output: null, success: null },
  ...{ memory: false, plan: false, askHuman: false },
});
const TARIFF = { isKnown: true, contextWindow: undefined, cost: () => 0 };

export function listing(name: string, pool = "default"): ToolListing {
  return {
    ...{ name, description: "Pays.", inputSchema: { type: "object" }, outputSchema: null, effect: "irreversible" },
    ...{ contract: name, pool, env: [], missingEnv: [], postprocess: true, driftingFacts: [], codeHash: "code" },
    ...{ timeoutMs: TIMEOUT_MS, file: `tools/${name}.ts`, kind: "typescript" },
  };
}

/** The engine on a store in memory. Time and jobs move only when a test moves them. Its one tool, `pay`, is gated. */
export class Desk {
  now = START;
  readonly clock: Clock = { now: () => this.now, elapsed: () => this.now, after: () => new DisposableStack() };
  readonly adapter = memoryAdapter(this.clock);
  readonly errors: string[] = [];
  onCommit = (): void => {};
  store = this.#connect();

  /** What the tool does, and what it has been asked to do. With no `reconcile`, it has none. */
  pay = async (): Promise<RunOutcome> => ({ kind: "returned", value: "paid" });
  effect: ToolListing["effect"] = "irreversible";
  key: string | null = null;
  reconcile: (() => Reconciliation["outcome"]) | undefined;
  readonly asked: ("pay" | "reconcile")[] = [];
  /** What the model was shown. It asks for `pay`, and answers once it has a result. */
  readonly prompts: string[] = [];
  beforeReply = async (): Promise<void> => {};

  readonly #halts = new Halts(this.adapter.hints);
  readonly #situations = new Situations(
    this.store,
    { RIENDA_MODEL_ATTEMPTS: 1, RIENDA_MAX_CALLS_PER_STEP: 1 },
    { tariff: async () => TARIFF, objectionToCap: async () => undefined },
  );

  /** Work that is under way stays with the earlier one. */
  useAnotherProcess(): void {
    this.store = this.#connect();
  }

  async submit(more: Partial<TaskSpec> = {}): Promise<string> {
    await this.store.catalog.saveAgent(AGENT);
    await this.store.catalog.publish(EVERY_POOL, { tools: [listing("pay")], errors: [], sources: {} });
    const agent = { name: AGENT.name, version: AGENT.version };
    return (await this.store.tasks.create({ ...taskSpec(""), id: mintTaskId(), agent, ...more })).state.id;
  }

  async parked(more: Partial<TaskSpec> = {}): Promise<string> {
    const taskId = await this.submit(more);
    await this.work(taskId);
    return taskId;
  }

  async stateOf(taskId: string): Promise<TaskState> {
    const snapshot = await this.store.tasks.read(taskId);
    if (!snapshot) throw new Error(`${taskId} is not stored.`);
    return snapshot.state;
  }

  async decide(taskId: string, decision: "approve" | "reject", note: string | null = null): Promise<void> {
    const approvalId = (await this.stateOf(taskId)).calls[0]?.approval?.id ?? "";
    await this.store.tasks.execute(taskId, { type: "vote", approvalId, vote: vote("ana", { decision, note }) });
  }

  /** Lets something happen, and then fails over to a replica that has missed it. */
  async losing<Result>(happening: () => Promise<Result>): Promise<Result> {
    const replica = this.adapter.replicate();
    const result = await happening();
    this.now++;
    this.adapter.failOverTo(replica);
    return result;
  }

  /** Ends Rienda's pause, once it has noticed the loss, and wakes the tasks as the sweeper would. */
  async endPause(nothingLost = false): Promise<void> {
    const { writer, controls, history, tasks } = this.store;
    await writer.beat();
    for (const { id } of await controls.pauses()) await history.endPause(id, { by: "olga", nothingLost });
    for (const id of await this.adapter.tasks.due("due", 0, 0, 100)) await tasks.execute(id, { type: "tick" });
    this.now++;
  }

  /** Has the orchestrator cache the conversation, as it does for a turn that is under way. */
  async warm(taskId: string): Promise<void> {
    const snapshot = await this.store.tasks.read(taskId);
    if (snapshot) await this.#situations.transcripts.of(snapshot);
  }

  /** Does the jobs whose time has come, until there are none or it has done `most`. */
  async work(taskId: string, most = 20): Promise<void> {
    for (let done = 0; done < most; done++) {
      const job = owed(await this.stateOf(taskId)).jobs.find(({ notBefore }) => notBefore <= this.now);
      if (!job) return;
      await this.#handle(job);
    }
  }

  /** Does the next job, which must reach the tool, and holds it there until the returned function is called. */
  async holdInTool(taskId: string): Promise<(outcome: RunOutcome) => Promise<void>> {
    const [entered, ended, usual] = [Promise.withResolvers<void>(), Promise.withResolvers<RunOutcome>(), this.pay];
    this.pay = () => {
      this.pay = usual;
      entered.resolve();
      return ended.promise;
    };
    const working = this.work(taskId, 1);
    await entered.promise;
    return (outcome) => {
      ended.resolve(outcome);
      return working;
    };
  }

  #connect(): ServiceStore {
    const log: Log = { info: () => {}, warn: () => {}, error: (_fields, message) => this.errors.push(message) };
    const common = { clock: this.clock, leaseMs: LEASE_MS, log };
    return new ServiceStore({
      ...common,
      adapter: this.adapter,
      whenAway: "fail",
      // Nothing consumes its jobs, but it remembers the events that it commits.
      handOffs: new HandOffs(common),
      onCommit: () => this.onCommit(),
    });
  }

  #handle(owedJob: OwedJob): Promise<unknown> {
    const [job, store, halts] = [{ ...owedJob, redelivered: false }, this.store, this.#halts];
    if (job.kind === "park") return handlePark(store, job);
    if (job.kind === "turn")
      return handleTurn({ store, halts, situations: this.#situations, models: this.#models, modelTimeoutMs: 1 }, job);
    const tools = { policy: NO_POLICY, env: "test", tool: () => this.#tool(), isBroken: () => false };
    return (job.kind === "call" ? handleCall : handleReconcile)(
      { id: "worker", store, halts, tools, publicUrl: "", workerKey: async () => "test", layFiles },
      job,
    );
  }

  readonly #models: ModelPort = {
    call: async (_name, { prompt }) => {
      const number = this.prompts.push(JSON.stringify(prompt));
      await this.beforeReply();
      const hasResult = prompt.some(({ role }) => role === "tool");
      const reply = {
        content: [
          hasResult
            ? { type: "text" as const, text: `Reply ${number}.` }
            : { type: "tool-call" as const, toolCallId: "1", toolName: "pay", input: "{}" },
        ],
        finishReason: { unified: hasResult ? ("stop" as const) : ("tool-calls" as const), raw: undefined },
        usage: {
          inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 1, text: 1, reasoning: 0 },
        },
        warnings: [],
      };
      return { reply };
    },
  };

  #tool(): ServedTool {
    const handle = {
      prepare: async (args: Json) => ({ args, key: this.key, facts: null, opinion: null }),
      execute: async () => {
        this.asked.push("pay");
        return { outcome: await this.pay() };
      },
      reconcile: async () => {
        this.asked.push("reconcile");
        return { outcome: this.reconcile?.() ?? "unknown", result: "found", note: null };
      },
      release: () => {},
      [Symbol.dispose]: () => {},
    };
    return {
      ...{
        listing: { ...listing("pay"), effect: this.effect },
        keyTtlMs: null,
        isReconcilable: this.reconcile !== undefined,
      },
      ...{ isBusy: false, isSwampedFor: () => false, open: async () => ({ ...handle, undo: handle.execute }) },
    };
  }
}
