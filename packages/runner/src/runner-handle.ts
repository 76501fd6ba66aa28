import { compileSchema } from "@rienda/core/json-schema";
import type { CallContext, Prepared, Previewed, Reconciliation, Run, ToolHandle } from "@rienda/engine/ports";
import {
  containsMasks,
  excessIn,
  type Failure,
  failure,
  formatDuration,
  type Json,
  type JsonObject,
  type RunOutcome,
  type Sealed,
  wasCut,
} from "@rienda/protocol";
import type { Found } from "./configured-facts.ts";
import type { KeyOf } from "./configured-key.ts";
import { longNumberAmong } from "./long-numbers.ts";
import { type Mask, unmasked, variablesIn } from "./masking.ts";
import { readPreview } from "./previews.ts";
import type { Description, Operation, Reply, Values } from "./protocol.ts";
import type { Exited, Runner } from "./runner.ts";
import { withDefaults } from "./schema-defaults.ts";
import { type SealKeys, seal, unseal } from "./sealing.ts";

export interface Masks {
  mask: Mask;
  /**
   * Only the tool's own variables, for its arguments and its key. Those come from the model, and what people see or
   * what counts as a repeat must not change with another tool's secrets.
   */
  argsMask: Mask;
}

export interface HandledTool extends Masks {
  description: Description;
  timeoutMs: number;
  isRead: boolean;
  isSerial: boolean;
  keyOf: KeyOf | undefined;
  factsOf: ((args: Json, context: CallContext) => Promise<Found>) | undefined;
  installationSecret(): Promise<string>;
  onOutdated(): void;
}

type TimedOut = { kind: "timed_out"; message: string; lastWord: Promise<Reply | Exited> };
type Ended<Value> = (Exclude<Reply<Value>, { kind: "aborted" }> | Exited) & { sealed?: Sealed; whole?: Value };
type Answer<Value> = Ended<Value> | TimedOut;

/** Hooks look things up, which a tool with a very short time-out must still be able to do. */
const MIN_HOOK_TIMEOUT_MS = 5000;
/** A message is cut here, after masking, because a secret that was cut in two would not be recognised. */
const MAX_MESSAGE_CHARACTERS = 4000;

/** One call's use of a warm runner. Its verdict and its run see the same code, even across a reload. */
export class RunnerHandle implements ToolHandle {
  readonly #runner: Runner;
  readonly #tool: HandledTool;
  #onRelease: (() => void) | undefined;

  constructor(runner: Runner, tool: HandledTool, onRelease: () => void) {
    this.#runner = runner;
    this.#tool = tool;
    this.#onRelease = onRelease;
  }

  /** Validates the arguments and runs `key`, `facts` and `approval`. `lost` means that it may be tried again. */
  async prepare(args: JsonObject, context: CallContext): Promise<Prepared | Failure | { lost: string }> {
    const { factsOf } = this.#tool;
    const looksUp = factsOf && context.facts === undefined && !("result" in context);
    const prepared = await (looksUp
      ? this.#prepareOnFacts(factsOf, args, context)
      : this.#prepareByTool(args, context));
    // An undo has the arguments and facts of its effect, which may be from before there were limits.
    if ("result" in context || !("key" in prepared)) return prepared;
    const refusal = refusalForSize(prepared);
    if (refusal || !this.#tool.keyOf) return refusal ?? prepared;
    const key = this.#tool.keyOf(prepared.args);
    return typeof key === "string" ? { ...prepared, key } : key;
  }

  /** The facts are looked up for the arguments as the tool will receive them, and then given to its hooks. */
  async #prepareOnFacts(
    factsOf: NonNullable<HandledTool["factsOf"]>,
    args: JsonObject,
    context: CallContext,
  ): Promise<Prepared | Failure | { lost: string }> {
    const problem = this.#misfitOf(args);
    if (problem) return invalidArgs(problem);
    const answer = await this.#ask("parse", this.#withRemoteDefaults(args), context, this.#hookTimeoutMs);
    if (answer.kind !== "returned") return unprepared(answer);
    const found = await factsOf(unmasked(answer.value, args, this.#tool.argsMask) ?? null, context);
    if (!("facts" in found)) return found;
    // A default that the schema computes keeps the value that the facts were looked up for.
    const approvedArgs = context.approvedArgs ?? answer.value;
    const { facts, unmasked: whole } = found;
    const prepared = await this.#prepareByTool(args, { ...context, approvedArgs, facts });
    if (whole === undefined || !("key" in prepared)) return prepared;
    // The secrets in these facts are the read tool's, so this tool never gets them back.
    const sealed = seal(whole, variablesIn(whole, this.#tool.mask), await this.#sealKeys());
    return {
      ...prepared,
      sealedFacts: { ...sealed, isForPolicy: true },
      unmasked: { ...prepared.unmasked, facts: whole },
    };
  }

  async #prepareByTool(args: JsonObject, context: CallContext): Promise<Prepared | Failure | { lost: string }> {
    const { checksArgs, hooks } = this.#tool.description;
    const { facts = null } = context;
    const problem = this.#misfitOf(args);
    if (problem) return invalidArgs(problem);
    if (!checksArgs && hooks.every((hook) => hook === "preview" || hook === "reconcile" || hook === "undo")) {
      const filled = this.#withRemoteDefaults(args);
      return this.#withUnmasked({ args: filled, key: null, facts, opinion: null }, { args: filled }, context);
    }

    // The hooks are about the tool's effect, and say nothing of its undo.
    const isUndo = "result" in context;
    const answer = await this.#ask(isUndo ? "parse" : "prepare", args, context, this.#hookTimeoutMs);
    if (answer.kind !== "returned") return unprepared(answer);
    const prepared = isUndo
      ? { args: answer.value as Json, key: null, facts, opinion: null }
      : { ...(answer.value as Prepared), ...(answer.sealed && { sealedFacts: answer.sealed }) };
    return this.#withUnmasked(prepared, isUndo ? { args: answer.whole as Json } : (answer.whole as Prepared), context);
  }

  /** Facts that the context gave are as they were stored, so only their seal has their true value. */
  async #withUnmasked(prepared: Prepared, whole: Partial<Prepared>, context: CallContext): Promise<Prepared> {
    if (!containsMasks([prepared.args, prepared.facts])) return prepared;
    const stored = context.sealedFacts && unseal(context.sealedFacts, await this.#sealKeys());
    return { ...prepared, unmasked: { args: whole.args, facts: context.facts === undefined ? whole.facts : stored } };
  }

  async keyOf(
    args: JsonObject,
    context: CallContext,
  ): Promise<string | undefined | { lost: string; wasAsked: boolean }> {
    if (this.#misfitOf(args)) return undefined;
    const { keyOf } = this.#tool;
    const answer = await this.#ask(
      keyOf ? "parse" : "key",
      this.#withRemoteDefaults(args),
      context,
      this.#hookTimeoutMs,
    );
    if (answer.kind === "invalid" || answer.kind === "threw") return undefined;
    if (answer.kind !== "returned") return { lost: answer.message, wasAsked: answer.kind !== "not_started" };
    const key = keyOf ? keyOf(answer.value) : answer.value;
    return typeof key === "string" ? key : undefined;
  }

  async preview(args: JsonObject, context: CallContext): Promise<Previewed | Failure | { lost: string }> {
    const answer = await this.#ask("preview", args, context, this.#hookTimeoutMs);
    if (answer.kind === "exited" || answer.kind === "not_started") return { lost: answer.message };
    const read = answer.kind === "returned" ? readPreview(answer.value) : { problem: answer.message };
    if ("problem" in read)
      return failure("policy_error", `Nothing was run, because the tool's preview failed. ${read.problem}`);
    return { ...read, ...("sealed" in answer && answer.sealed && { sealedPreview: answer.sealed }) };
  }

  async execute(args: JsonObject, context: CallContext, withinMs: number, signal?: AbortSignal): Promise<Run> {
    // The defaults that were approved are sent, so that a server cannot apply others.
    const sent = context.approvedArgs === undefined ? args : this.#withRemoteDefaults(args);
    const run = this.#asRun("execute", await this.#ask("execute", sent, context, withinMs, signal));
    return { ...run, outcome: this.#checked(run.outcome) };
  }

  async undo(args: JsonObject, context: CallContext, withinMs: number, signal?: AbortSignal): Promise<Run> {
    return this.#asRun("undo", await this.#ask("undo", args, context, withinMs, signal));
  }

  #asRun(operation: Operation, answer: Answer<Json>): Run {
    if (answer.kind === "returned")
      return { outcome: asOutcome(answer), images: answer.pictures, unmasked: answer.whole };
    if (answer.kind !== "timed_out") return { outcome: asOutcome(answer) };
    const lastWord = answer.lastWord.then(async (reply) =>
      asOutcome(
        reply.kind === "aborted" ? await this.#runner.exited : await this.#forStoring(operation, reply as Ended<Json>),
      ),
    );
    return { outcome: { kind: "timed_out", message: answer.message }, lastWord };
  }

  async reconcile(args: JsonObject, context: CallContext): Promise<Reconciliation> {
    // The schema may have changed since the effect ran. A lookup on missing arguments would find nothing, and say so.
    const problem = this.#misfitOf(args);
    if (problem)
      return { outcome: "unknown", result: null, note: `The arguments no longer fit its schema: ${problem}` };
    const answer = await this.#ask("reconcile", args, context, this.#hookTimeoutMs);
    return answer.kind === "returned"
      ? { ...answer.value, note: null, ...(answer.sealed && { sealed: answer.sealed }) }
      : { outcome: "unknown", result: null, note: answer.message };
  }

  release(): void {
    this.#onRelease?.();
    this.#onRelease = undefined;
  }

  [Symbol.dispose](): void {
    this.release();
  }

  /** How the arguments break a JSON schema. A schema that is code is applied by the runner, in every operation. */
  #misfitOf(args: JsonObject): string | undefined {
    const { appliesSchemas, inputSchema, numericParameters = [] } = this.#tool.description;
    if (appliesSchemas.input) return undefined;
    return compileSchema(inputSchema)(args) ?? longNumberAmong(numericParameters, args);
  }

  /** Some servers list defaults that their own schema refuses. Those are no guide to what runs. */
  #withRemoteDefaults(args: JsonObject): JsonObject {
    const { hasRemoteDefaults, inputSchema } = this.#tool.description;
    if (!hasRemoteDefaults) return args;
    const filled = withDefaults(inputSchema, args) as JsonObject;
    return compileSchema(inputSchema)(filled) ? args : filled;
  }

  /** Holds a result to a JSON outputSchema. One that was cut to size is no longer the tool's own. */
  #checked(outcome: RunOutcome): RunOutcome {
    const { outputSchema, appliesSchemas } = this.#tool.description;
    if (outcome.kind !== "returned" || !outputSchema || appliesSchemas.output || wasCut(outcome.value)) return outcome;
    return { ...outcome, flaw: compileSchema(outputSchema)(outcome.value) };
  }

  get #hookTimeoutMs(): number {
    return Math.max(this.#tool.timeoutMs, MIN_HOOK_TIMEOUT_MS);
  }

  async #ask<Name extends Operation>(
    operation: Name,
    args: JsonObject,
    { approvedArgs, sealedFacts, sealedResult, sealedPreview, ...context }: CallContext,
    withinMs: number,
    signal?: AbortSignal,
  ): Promise<Answer<Values[Name]>> {
    const deadline = Date.now() + withinMs;
    for (const [name, sealed] of [
      ["facts", sealedFacts],
      ["result", sealedResult],
      ["preview", sealedPreview],
    ] as const) {
      if (!sealed || sealed.isForPolicy) continue;
      const value = unseal(sealed, await this.#sealKeys());
      if (value === undefined)
        return { kind: "threw", message: unrestorable(name, sealed), harmless: true, retryable: false };
      Object.assign(context, { [name]: value });
    }
    // People saw the arguments masked, and the runner compares them as they are.
    if (approvedArgs !== undefined && containsMasks(approvedArgs)) {
      const parsed = await this.#send("parse", args, context, withinMs, signal);
      if (parsed.kind === "invalid") return this.#masked({ kind: "invalid", message: parsed.message });
      if (parsed.kind !== "returned") return this.#masked({ kind: "not_started", message: parsed.message });
      approvedArgs = unmasked(approvedArgs, parsed.value, this.#tool.argsMask) ?? null;
    }
    const answer = await this.#send(operation, args, { ...context, approvedArgs }, deadline - Date.now(), signal);
    return answer.kind === "timed_out" ? answer : this.#forStoring(operation, answer);
  }

  /** Masks a reply. If that changes what the tool will later be given back, the reply also gets a sealed copy of that. */
  async #forStoring<Value>(operation: Operation, reply: Ended<Value>): Promise<Ended<Value>> {
    const masked = this.#masked(reply, operation);
    if (reply.kind !== "returned") return masked;
    const { facts = null, result = null } = Object(reply.value) as JsonObject;
    const results = this.#tool.description.hooks.includes("undo") && {
      execute: reply.value as Json,
      reconcile: result,
    };
    const givenBack: Partial<Record<Operation, Json>> = { prepare: facts, preview: reply.value as Json, ...results };
    const value = givenBack[operation] ?? null;
    const variables = variablesIn(value, this.#tool.mask);
    const sealed = variables.length > 0 && { sealed: seal(value, variables, await this.#sealKeys()) };
    return { ...masked, ...sealed, whole: reply.value };
  }

  async #sealKeys(): Promise<SealKeys> {
    return { installationSecret: await this.#tool.installationSecret(), values: this.#tool.mask.values };
  }

  async #send<Name extends Operation>(
    operation: Name,
    args: JsonObject,
    context: CallContext,
    withinMs: number,
    signal?: AbortSignal,
  ): Promise<Answer<Values[Name]>> {
    if (withinMs <= 0)
      return { kind: "not_started", message: "The claim's deadline passed before the tool could start." };
    const { reply, abort } = this.#runner.send({
      tool: this.#tool.description.name,
      operation,
      args,
      context,
      deadline: Date.now() + withinMs,
      isSerial: this.#tool.isSerial,
    });
    signal?.addEventListener("abort", abort);
    const deadline = Promise.withResolvers<undefined>();
    // After a freeze, timers fire before sockets are read; a reply that is already there must win.
    const timer = setTimeout(() => setImmediate(deadline.resolve, undefined), withinMs);
    const answer = await Promise.race([reply, deadline.promise]);
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);

    const wasAborted = answer?.kind === "aborted" && signal?.aborted;
    const isHarmless = this.#tool.isRead && operation !== "undo";
    if (wasAborted && isHarmless) return { kind: "not_started", message: "The task ended." };
    if (answer?.kind === "not_started" && answer.isOutdated) this.#tool.onOutdated();
    if (answer && answer.kind !== "aborted") return answer as Answer<Values[Name]>;
    abort();
    this.#runner.retire();
    // An effect that stopped half-way proves as little as one that timed out, and what it sent may still arrive.
    if (wasAborted) return { kind: "timed_out", message: "The tool was aborted while it ran.", lastWord: reply };
    const limit = operation === "execute" || operation === "undo" ? this.#tool.timeoutMs : this.#hookTimeoutMs;
    return { kind: "timed_out", message: `The tool did not answer within ${formatDuration(limit)}.`, lastWord: reply };
  }

  #masked<Given extends Reply | Exited>(reply: Given, operation?: Operation): Given {
    const { mask, argsMask } = this.#tool;
    const shown = (message: string): string => mask.text(message).slice(0, MAX_MESSAGE_CHARACTERS).toWellFormed();
    if (reply.kind !== "returned") return "message" in reply ? { ...reply, message: shown(reply.message) } : reply;
    const flaw = reply.flaw && shown(reply.flaw);
    if (operation !== "prepare")
      return {
        ...reply,
        value: (operation === "parse" || operation === "key" ? argsMask : mask).json(reply.value as Json),
        flaw,
      };
    const { args = null, key = null, ...rest } = reply.value as JsonObject;
    return { ...reply, value: { ...Object(mask.json(rest)), ...Object(argsMask.json({ args, key })) }, flaw };
  }
}

function refusalForSize({ args, facts }: Prepared): Failure | undefined {
  const [ofArgs, ofFacts] = [excessIn(args), excessIn(facts)];
  if (ofArgs) return failure("invalid_args", `The arguments have ${ofArgs}, so the tool was not run.`);
  return ofFacts ? failure("policy_error", `Nothing was run, because the tool's facts have ${ofFacts}.`) : undefined;
}

function unprepared({ kind, message }: Exclude<Answer<unknown>, { kind: "returned" }>): Failure | { lost: string } {
  if (kind === "invalid") return invalidArgs(message);
  if (kind === "exited" || kind === "not_started") return { lost: message };
  return failure("policy_error", `Nothing was run, because the call could not be judged. ${message}`);
}

function invalidArgs(problem: string): Failure {
  return failure("invalid_args", `The arguments do not fit the tool's schema, so it was not run: ${problem}`);
}

function unrestorable(what: string, { variables }: Sealed): string {
  return `The tool cannot be given its ${what} back, because ${variables.join(" or ")} has changed since. Set the earlier value again, or do this by hand.`;
}

function asOutcome(answer: Ended<Json>): RunOutcome {
  if (answer.kind === "returned")
    return {
      kind: "returned",
      value: answer.value,
      flaw: answer.flaw,
      ...(answer.sealed && { sealed: answer.sealed }),
    };
  return answer.kind === "invalid" || answer.kind === "not_started"
    ? { kind: "not_started", message: answer.message }
    : answer;
}
