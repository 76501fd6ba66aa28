import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type Approval, childrenIn, isFinal, mintTaskId, type OwedJob, owed, type TaskState } from "@rienda/core";
import { compileSchema } from "@rienda/core/json-schema";
import { contentOf, Halts, handleCall, handlePark, Store, type ToolWorker } from "@rienda/engine";
import type { Log, ServedTool } from "@rienda/engine/ports";
import { handleTurn, type Orchestrator, Situations } from "@rienda/engine/turn";
import { memoryAdapter } from "@rienda/memory-store";
import type { EvalCase } from "@rienda/project";
import { versionsOf } from "@rienda/project";
import { type Agent, clip, conductOf, EVERY_POOL, type JsonObject, type TaskEvent } from "@rienda/protocol";
import { layFiles } from "@rienda/runner";
import { cannedTool } from "./canned-tool.ts";
import { undosIn } from "./process.ts";
import { Script } from "./script.ts";
import type { Stage } from "./stage.ts";

const LEASE_MS = 10_000;
const TRACE = { traceId: "1".repeat(32), spanId: "1".repeat(16), parentSpanId: null, sampled: false };
const SILENT: Log = { info: () => {}, warn: () => {}, error: () => {} };

/** One run of a case by the engine, on a store in memory. Its ledger, limits and memory start empty, and are its own. */
export class Rehearsal {
  /** What the run needed and the case did not give. The run stops at the first. */
  #gap: string | undefined;
  readonly #stage: Stage;
  readonly #case: EvalCase;
  readonly #store: Store;
  readonly #orchestrator: Orchestrator;
  readonly #worker: ToolWorker;
  readonly #results: Script<EvalCase["results"][number]>;
  readonly #decisions: Script<EvalCase["decisions"][number]>;
  readonly #answers: string[];

  constructor(stage: Stage, evalCase: EvalCase) {
    const { models, settings, prices, policy, env } = stage;
    const adapter = memoryAdapter();
    const store = new Store({ adapter, leaseMs: LEASE_MS, whenAway: "fail", log: SILENT, onCommit: () => {} });
    const halts = new Halts(adapter.hints);
    const situations = new Situations(store, settings, prices);
    const tools = { policy, env, tool: (name: string) => this.#tool(name), isBroken: () => false };
    this.#stage = stage;
    this.#case = evalCase;
    this.#store = store;
    this.#orchestrator = { store, halts, models, situations, modelTimeoutMs: settings.RIENDA_MODEL_TIMEOUT_MS };
    // A canned tool has no callback and no key version, and so needs no worker key.
    this.#worker = { id: "eval", store, halts, tools, publicUrl: "", workerKey: async () => undefined, layFiles };
    this.#results = new Script(evalCase.results);
    this.#decisions = new Script(evalCase.decisions);
    this.#answers = [...evalCase.answers];
  }

  async play(agent: Agent): Promise<{ state: TaskState; events: TaskEvent[][]; gap: string | undefined }> {
    const { tasks, catalog, files } = this.#store;
    const { input, eventType, metadata, seed, budget } = this.#case;
    const team = this.#stage.teamOf(agent);
    for (const one of [agent, ...team]) await catalog.saveAgent(one);
    await catalog.publish(EVERY_POOL, { tools: this.#stage.toolbox.listings, errors: [], sources: {} });
    const uploads = this.#case.attachments.map(async (path) =>
      files.upload(basename(path), contentOf(await readFile(join(this.#stage.project, path))), "eval"),
    );
    const attached = await Promise.all(uploads);
    const spec = {
      ...{ id: mintTaskId(), owner: "eval", input, metadata, seed, expectCalls: agent.expectCalls },
      ...{ threadId: null, memoryScope: null, idempotency: null, trace: TRACE, ...versionsOf(team) },
      ...(attached.length > 0 && { attachments: attached.map(({ file }) => file) }),
      agent: { name: agent.name, version: agent.version },
      ...(eventType && { eventType, fromWebhook: true as const }),
      ...conductOf(agent),
      budget: { ...agent.budget, ...budget },
    };
    await files.attach(spec.id, attached, () => tasks.create(spec));
    const state = await this.#playOut(spec.id, [...this.#case.messages]);
    await this.#playUndos(spec.id);
    return { state, events: await this.#journalsOf(spec.id), gap: this.#gap };
  }

  /** Runs a task and its sub-agents until it ends, or needs something that the case does not give. */
  async #playOut(id: string, messages: EvalCase["messages"]): Promise<TaskState> {
    const { tasks } = this.#store;
    let tree = await this.#treeOf(id);
    for (let [root] = tree; root && !isFinal(root) && !this.#gap; [root] = tree) {
      // One job at a time and in order, so that canned results are used alike in every run.
      const jobs = tree.flatMap((state) => owed(state).jobs.sort((a, b) => a.notBefore - b.notBefore));
      const job = jobs.find(({ kind }) => kind !== "undo");
      const [message] = messages[0] && messages[0].afterStep <= root.usage.steps ? messages.splice(0, 1) : [];
      if (message) {
        const { text, interrupt } = message;
        await tasks.execute(root.id, { type: "message", by: "eval", text, interrupt, attachments: [] });
      } else {
        await (job ? this.#work(job) : this.#actAsPerson(tree));
      }
      tree = await this.#treeOf(id);
    }
    return tree[0] as TaskState;
  }

  /** Runs the undos that `onFailedEffect` asked for in a task that has ended, its sub-agents' first. */
  async #playUndos(id: string): Promise<void> {
    const { tasks } = this.#store;
    for (const child of childrenIn((await tasks.journal(id)).events)) await this.#playUndos(child);
    const [state] = await this.#treeOf(id);
    const job = state && owed(state).jobs.find(({ kind }) => kind === "undo");
    if (!job || this.#gap) return;
    await this.#work(job);
    for (const undo of undosIn((await tasks.journal(id)).events)) await this.#playOut(undo, []);
  }

  /** A task and its open children, once each has taken in the news of the others, as the sweeper would have it do. */
  async #treeOf(id: string): Promise<TaskState[]> {
    const { tasks } = this.#store;
    const { state } = (await tasks.read(id)) ?? {};
    if (!state?.children && !state?.parentId) return state ? [state] : [];
    const below: TaskState[] = [];
    await tasks.execute(id, { type: "tick" });
    for (const child of state.children ?? []) below.push(...(await this.#treeOf(child.id)));
    return [(await tasks.execute(id, { type: "tick" }))?.state ?? state, ...below];
  }

  async #journalsOf(id: string): Promise<TaskEvent[][]> {
    const { events } = await this.#store.tasks.journal(id);
    const below = await Promise.all([...childrenIn(events), ...undosIn(events)].map((one) => this.#journalsOf(one)));
    return [events, ...below.flat()];
  }

  async #work(owedJob: OwedJob): Promise<void> {
    const job = { ...owedJob, redelivered: false };
    if (job.notBefore > Date.now()) await delay(job.notBefore - Date.now());
    if (job.kind === "park") await handlePark(this.#store, job);
    else if (job.kind === "turn" || job.kind === "child" || job.kind === "undo")
      await handleTurn(this.#orchestrator, job);
    else await handleCall(this.#worker, job);
  }

  #tool(name: string): ServedTool | undefined {
    const real = this.#stage.toolbox.get(name);
    return real && cannedTool(real, this.#results, (called, args) => this.#lacks("result", called, args));
  }

  async #actAsPerson(tree: TaskState[]): Promise<void> {
    const asks = ({ calls }: TaskState): boolean =>
      calls.some(({ phase }) => phase === "parked" || phase === "questioning");
    const { id, calls } = (tree.find(asks) ?? tree[0]) as TaskState;
    const approval = calls.find((call) => call.approval?.status === "pending")?.approval;
    if (approval) return this.#decide(id, approval);
    const question = calls.find((call) => call.phase === "questioning")?.question;
    const answer = this.#answers.shift();
    if (!question) throw new Error(`${id} waits for something that no eval can give.`);
    if (answer === undefined) this.#gap = `The case has no answer to the question: ${clip(question.question, 200)}`;
    else await this.#store.tasks.execute(id, { type: "answer", questionId: question.id, answer, by: "eval" });
  }

  async #decide(taskId: string, approval: Approval): Promise<void> {
    const { tool, args, id: approvalId, decisions, edited, refusedEdit, needs } = approval;
    if (refusedEdit) {
      this.#gap = `The case's edit of ${tool} was refused. ${refusedEdit.reason}`;
      return;
    }
    // Votes so far were approvals of this script, so the rest of a quorum agrees, as does an editor who is asked again.
    const scripted = decisions.length > 0 || edited ? { decision: "approve" as const } : this.#decisions.take(approval);
    if (!scripted) return this.#lacks("decision", tool, args);
    const { decision, note = null, edit } = { note: undefined, edit: undefined, ...scripted };
    const fault = edit && compileSchema(this.#stage.toolbox.get(tool)?.listing.inputSchema ?? {})(edit);
    if (fault) this.#gap = `The case's edit does not fit ${tool}: ${fault}`;
    if (this.#gap) return;
    const vote = {
      // The task's owner is `eval`, who cannot approve it.
      by: `eval-${decisions.length + 1}`,
      via: "eval",
      groups: needs.flatMap(({ approvers }) => approvers),
      decision,
      note,
      ...(edit && { args: edit }),
    };
    await this.#store.tasks.execute(taskId, { type: "vote", approvalId, vote });
  }

  #lacks(what: string, tool: string, args: JsonObject): void {
    this.#gap ??= `The case has no ${what} for ${tool}(${clip(JSON.stringify(args), 200)}).`;
  }
}
