import { messageOf } from "@rienda/protocol/errors";
import { parseDuration } from "@rienda/protocol/time";
import { type Client, createClient } from "../client/client.ts";
import { pause, randomId } from "../client/http.ts";
import type { Claim, ClaimReport, ClaimRequest } from "../client/types.ts";
import { readEdit } from "./edits.ts";
import { isToolError, Refused, Waiting } from "./errors.ts";
import type { Guardable, GuardOptions } from "./options.ts";
import { backoffMs, deliver, mayPass } from "./reporting.ts";
import { withoutSecrets } from "./secrets.ts";
import { argsAsJson, asJson, isSame, type JsonArgs, type Recorded, resultAsJson, startOf } from "./values.ts";

/** Shorter than the idle time-out of common proxies. */
const HOLD_SECONDS = 25;
/** After an edit or an approval, a few answers in a row say "ask again now". More than that would be a busy loop. */
const MOST_PROMPT_REPEATS = 5;
const LONGEST_ERROR = 4000;
const LONGEST_CALL_NAME = 255;
const WITHDRAWAL_MS = 3000;

export interface Outcome<Result> {
  result: Result | Recorded<Result>;
  /** The arguments that a reviewer put in place of the caller's. */
  editedArgs: JsonArgs | undefined;
  /** The result is that of another call with the same key. */
  isDuplicate: boolean;
}

/** The Idempotency-Key of a call. No two lists of ids have the same one, and the Python package gives the same. */
async function callName(ids: readonly string[]): Promise<string> {
  const percent = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  const name = ids.map((id) => encodeURIComponent(id).replace(/[!'()*]/g, percent)).join("/");
  return name.length <= LONGEST_CALL_NAME ? name : hashOf(name);
}

async function hashOf(text: string): Promise<string> {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function errorText(error: unknown): string {
  const text = withoutSecrets(messageOf(error)).trim() || "The function threw an error with no message.";
  return startOf(text, LONGEST_ERROR);
}

/** One attempt at a call, with a token that no other attempt has. Without `ids`, the call is a new one. */
export class Attempt<Args, Facts> {
  readonly #options: GuardOptions<Args, Facts>;
  readonly #client: Client;
  readonly #token = randomId();
  readonly #ids: readonly string[] | undefined;
  readonly #runId: string | undefined;
  readonly #proposed: { args: Args; json: JsonArgs };
  #args: Args;
  #json: JsonArgs;
  /** Why the function cannot be given the reviewer's edit. */
  #misfit: string | undefined;
  #lookedUp: Pick<ClaimRequest, "key" | "facts"> = {};
  #taskId: string | undefined;

  constructor(options: GuardOptions<Args, Facts>, args: Args, ids: readonly string[] | undefined, runId?: string) {
    this.#runId = runId;
    this.#options = options;
    this.#client = options.client ?? createClient();
    this.#ids = ids;
    this.#json = argsAsJson(args);
    // The caller may change its object during the wait, so only this copy is used from here on.
    this.#args = structuredClone(args);
    this.#proposed = { args: this.#args, json: this.#json };
  }

  /** Runs the function at most once. It throws `Refused`, `Waiting`, or what the function threw. */
  async carryOut<Result>(
    fn: Guardable<Args, Result, Facts>,
    { wait, signal }: { wait: boolean; signal: AbortSignal | undefined },
  ): Promise<Outcome<Result>> {
    const claim = await this.ask(wait, signal).catch(async (error: unknown) => {
      await this.#withdraw();
      throw error;
    });
    const { taskId, status, error, message, duplicate: isDuplicate = false } = claim;
    const editedArgs = isSame(this.#json, this.#proposed.json) ? undefined : this.#json;
    if (status === "run") return { result: await this.#run(fn, claim, signal), editedArgs, isDuplicate };
    if (status === "waiting") throw new Waiting(claim);
    if (error) throw new Refused(error.code, error.message, taskId);
    // The earlier call's result no longer stands or is withheld, so returning it would pass for a success.
    if (message) throw new Refused("duplicate", message, taskId);
    return { result: claim.result as Recorded<Result>, editedArgs, isDuplicate };
  }

  /** Asks until the answer is final or, without `wait`, until only others can move the call. */
  async ask(wait: boolean, signal?: AbortSignal): Promise<Claim> {
    const name = await callName([this.#options.tool, ...(this.#ids ?? [randomId()])]);
    let [holdSeconds, repeats, announced] = [0, 0, ""];
    for (;;) {
      const { claim, tookMs } = await this.#request(name, holdSeconds, wait && this.#taskId !== undefined, signal);
      this.#taskId = claim.taskId;
      const isEdited = !isSame(claim.args, this.#json);
      if (isEdited) await this.#takeEdit(claim.args);
      const isStale = claim.status === "run" && this.#mayHaveRunOut(tookMs);
      if (claim.status !== "waiting" && !isStale) return claim;

      const others = claim.waitingOn.filter(({ type }) => type !== "caller");
      if (isEdited || others.length === 0) {
        holdSeconds = 0;
        if (++repeats > MOST_PROMPT_REPEATS) await pause(backoffMs(repeats - MOST_PROMPT_REPEATS), signal);
        continue;
      }
      if (announced !== JSON.stringify(others)) await this.#options.onWait?.(claim);
      if (!wait) return claim;
      [holdSeconds, repeats, announced] = [HOLD_SECONDS, 0, JSON.stringify(others)];
    }
  }

  /**
   * An answer can be held up on its way. By then the claim may have run out and a person may have let another attempt
   * run, so a slow `run` is confirmed by a second request.
   */
  #mayHaveRunOut(tookMs: number): boolean {
    const { effect, timeout = "30s" } = this.#options;
    return effect !== "read" && tookMs > (parseDuration(timeout) ?? 0) / 2;
  }

  /** A call that is already waiting outlasts an outage. Each repeat looks the facts up again. */
  async #request(
    idempotencyKey: string,
    wait: number,
    outlastsOutage: boolean,
    signal: AbortSignal | undefined,
  ): Promise<{ claim: Claim; tookMs: number }> {
    const { tool, effect, driftingFacts, timeout, metadata } = this.#options;
    const settings = {
      tool,
      effect,
      driftingFacts,
      timeout,
      metadata,
      runId: this.#runId && (await hashOf(this.#runId)),
    };
    const fixed = { ...settings, token: this.#token, args: this.#json };
    for (let failures = 1; ; failures++) {
      signal?.throwIfAborted();
      await this.#lookUp();
      signal?.throwIfAborted();
      const sentAt = Date.now();
      try {
        // Only a held request is broken off. A prompt one may bring a claim, which would be in doubt if nobody heard of it.
        const options = { idempotencyKey, wait, signal: wait > 0 ? signal : undefined };
        const claim = await this.#client.claims.request({ ...fixed, ...this.#lookedUp }, options);
        return { claim, tookMs: Date.now() - sentAt };
      } catch (error) {
        if (!outlastsOutage || !mayPass(error)) throw error;
        await pause(backoffMs(failures), signal);
      }
    }
  }

  /** An edit that does not fit keeps the earlier key and facts, so that its vote counts and the call can then fail. */
  async #lookUp(): Promise<void> {
    if (this.#misfit) return;
    const { key: keyOf, facts: factsOf } = this.#options;
    try {
      const key = await keyOf?.(structuredClone(this.#args));
      if (keyOf && typeof key !== "string" && !Number.isFinite(key))
        throw new TypeError(`The key of ${this.#options.tool} is ${key}. Return a text or a number from \`key\`.`);
      const facts = await factsOf?.(structuredClone(this.#args));
      // To Rienda `null` means that there is nothing to look up, and it would then not ask again after a wait.
      this.#lookedUp = { key, facts: factsOf && (asJson(facts) ?? {}) };
    } catch (error) {
      if (this.#args === this.#proposed.args || !isToolError(error)) throw error;
      this.#misfit = errorText(error);
    }
  }

  async #takeEdit(edited: JsonArgs): Promise<void> {
    const read = await readEdit(edited, this.#proposed.args, this.#options.inputSchema);
    this.#json = edited;
    this.#misfit = "misfit" in read ? read.misfit : undefined;
    if ("args" in read) this.#args = read.args;
  }

  async #run<Result>(fn: Guardable<Args, Result, Facts>, claim: Claim, abortSignal?: AbortSignal): Promise<Result> {
    const { taskId, idempotencyKey = taskId } = claim;
    const report = (ending: Omit<ClaimReport, "token">): Promise<void> =>
      deliver(this.#client, taskId, { token: this.#token, ...ending }, abortSignal);
    if (abortSignal?.aborted) {
      await report({ error: "The caller gave up before the function started." });
      throw abortSignal.reason;
    }
    if (this.#misfit) {
      const error = errorText(`A reviewer's edit does not fit ${this.#options.tool}: ${this.#misfit}`);
      await report({ error });
      throw new Refused("invalid_args", error, taskId);
    }
    let result: Result;
    try {
      result = await fn(this.#args, { taskId, idempotencyKey, facts: claim.facts as Recorded<Facts>, abortSignal });
    } catch (error) {
      await report(isToolError(error) ? { error: errorText(error) } : { unknown: errorText(error) });
      throw error;
    }
    await report({ result: resultAsJson(result) });
    return result;
  }

  /** Nobody can come back for a call that has no name, so people must not be left to decide on it. */
  async #withdraw(): Promise<void> {
    if (this.#ids || !this.#taskId) return;
    await this.#client.tasks.cancel(this.#taskId, { signal: AbortSignal.timeout(WITHDRAWAL_MS) }).catch(() => {});
  }
}
