import { isGeneratorObject } from "node:util/types";
import type { Json } from "@rienda/protocol/json";
import { cutToSize, MAX_SHOWN_BYTES, MAX_STORED_BYTES } from "@rienda/protocol/observation";
import type { ToolOpinion, VerdictKind } from "@rienda/protocol/verdict";
import { leavesOf, valueAt } from "../paths.ts";
import type { Reply, Request, Values } from "../protocol.ts";
import { type Arguments, isSame, readArguments } from "./arguments.ts";
import { encode } from "./encode.ts";
import { keepJudged, takeJudged } from "./judged.ts";
import type { LoadedTool } from "./load.ts";
import { storedResult } from "./pictures.ts";

const RULINGS = new Map<unknown, VerdictKind>([
  [undefined, "allow"],
  [false, "allow"],
  ["not-applicable", "allow"],
  ["approved", "allow"],
  [true, "ask"],
  ["user-approval", "ask"],
  ["denied", "deny"],
]);

/** The call was passed on, and nothing came back. */
export class OutcomeUnknown extends Error {}

/** The call was not passed on, because the tool is no longer the one that was described. */
export class Outdated extends Error {}

/** An MCP server's own answer that its tool failed. */
export class ServerError extends Error {}

/** The worker masks a message and then cuts it much shorter, so a secret that this cuts in two is never shown. */
const MAX_ERROR_CHARACTERS = 64_000;

export async function perform(tool: LoadedTool, request: Request, abortSignal: AbortSignal): Promise<Reply> {
  const { approvedArgs, ...shown } = request.context;
  // `messages` is there for AI SDK tools, which expect it. A tool is never shown the conversation.
  const context = { attachments: [], ...shown, abortSignal, messages: [] };
  const judged = request.operation === "execute" ? takeJudged(shown.toolCallId, approvedArgs) : undefined;
  const args = judged ?? (await readArguments(tool.parse, request.args, approvedArgs).catch(asProblem));
  if ("problem" in args) return { kind: "invalid", message: args.problem };
  if (request.operation === "prepare" && !isSame(args.encoded, request.args)) keepJudged(shown.toolCallId, args);
  // A later try cannot repeat a transform that reads the clock. Only what people were shown has to stay exactly the same.
  const isBound =
    request.operation === "execute" ? shown.approvedBy !== "policy" : ["preview", "undo"].includes(request.operation);
  if (isBound && approvedArgs !== undefined && !isSame(args.encoded, approvedArgs))
    return { kind: "invalid", message: notAsApproved(args.encoded, approvedArgs) };
  // Past its deadline a claim is in doubt, and someone may be deciding that it never ran.
  if (Date.now() >= request.deadline)
    return { kind: "not_started", message: "The call reached its runner after its deadline." };

  try {
    return { kind: "returned", ...(await OPERATIONS[request.operation](tool, args, context)) };
  } catch (error) {
    if (abortSignal.aborted) return { kind: "aborted" };
    if (error instanceof OutcomeUnknown) return { kind: "exited", message: error.message };
    if (error instanceof Outdated) return { kind: "not_started", message: error.message, isOutdated: true };
    const { name, retryable } = Object(error) as { name?: unknown; retryable?: unknown };
    return {
      kind: "threw",
      message: describeError(error),
      harmless: name === "ToolError",
      retryable: retryable === true,
      ...(error instanceof ServerError && { fromServer: true }),
    };
  }
}

function asProblem(error: unknown): { problem: string } {
  return { problem: describeError(error) };
}

function notAsApproved(args: Json, approved: Json): string {
  const paths = [...leavesOf(args), ...leavesOf(approved)].map(([path]) => path);
  const changed = paths.find((path) => !isSame(valueAt(args, path), valueAt(approved, path)));
  return (
    `Nothing was run, because the tool's schema now gives ${changed?.join(".") || "the arguments"} another value than people approved. ` +
    "A transform must give the same result each time: compute what varies in a plain default, or in execute."
  );
}

const OPERATIONS: {
  [Name in keyof Values]: (
    tool: LoadedTool,
    args: Arguments,
    context: object,
  ) => Promise<{ value: Values[Name]; flaw?: string | undefined }>;
} = {
  parse: async (_tool, { encoded }) => ({ value: encoded }),

  key: async (tool, { value: args }, context) => ({ value: await keyOf(tool, args, context) }),

  async prepare(tool, { value: args, encoded }, context) {
    const { functions } = tool;
    const key = await keyOf(tool, args, context);
    // An eval supplies the facts of its case.
    const facts =
      "facts" in context ? context.facts : await inHook("facts", async () => functions.facts?.(args, context));
    const opinion = functions.approval
      ? await inHook("approval", async () => asOpinion(await functions.approval?.(args, { ...context, facts })))
      : null;
    return { value: { args: encoded, key, facts: await inHook("facts", async () => asFacts(facts)), opinion } };
  },

  async preview({ functions }, { value: args }, context) {
    if (!functions.preview) throw new Outdated("The tool no longer has a preview.");
    return { value: encode(await functions.preview(args, context)) };
  },

  async execute({ functions, parseOutput }, { value: args }, context) {
    const value = await resultOf(await functions.execute(args, context));
    const checked = await parseOutput?.(value).catch(asProblem);
    return {
      ...storedResult(value),
      flaw: checked && "problem" in checked ? checked.problem : undefined,
    };
  },

  async undo({ functions }, { value: args }, context) {
    if (!functions.undo) throw new Outdated("The tool no longer has an undo.");
    return { value: cutToSize(encode(await resultOf(await functions.undo(args, context))), MAX_STORED_BYTES) };
  },

  async reconcile({ functions }, { value: args }, context) {
    const answer = await functions.reconcile?.(args, context);
    const { outcome, result } = (typeof answer === "string" ? { outcome: answer } : Object(answer)) as Record<
      string,
      unknown
    >;
    if (outcome !== "happened" && outcome !== "did_not_happen" && outcome !== "unknown") {
      throw new Error('reconcile must return { outcome: "happened" | "did_not_happen" | "unknown" }.');
    }
    return { value: { outcome, result: cutToSize(encode(result), MAX_STORED_BYTES) } };
  },
};

/** A generator does its work only as it is read, and its last value is its result. That is how an AI SDK tool streams. */
async function resultOf(returned: unknown): Promise<unknown> {
  if (returned instanceof Response && !returned.ok)
    throw new Error(`The tool returned an HTTP response with the status ${returned.status}.`);
  if (!isGenerator(returned)) return returned;
  let last: unknown;
  for await (last of returned);
  return last;
}

function isGenerator(value: unknown): value is AsyncIterable<unknown> | Iterable<unknown> {
  try {
    return isGeneratorObject(value) || typeof Object(value)[Symbol.asyncIterator] === "function";
  } catch {
    return false;
  }
}

async function inHook<Value>(hook: string, run: () => Promise<Value>): Promise<Value> {
  try {
    return await run();
  } catch (error) {
    throw new Error(`The tool's ${hook} failed: ${describeError(error)}`);
  }
}

async function keyOf({ functions }: LoadedTool, args: unknown, context: object): Promise<string | null> {
  return functions.key ? await inHook("key", async () => asKey(await functions.key?.(args, context))) : null;
}

/** A key that is missing must not quietly turn into no key, or into one that all calls share. */
function asKey(key: unknown): string {
  if (Number.isFinite(key) && Math.abs(Number(key)) > Number.MAX_SAFE_INTEGER)
    throw new Error(
      `it returned ${key}, a number so long that other ids round to it too. Return a string or a bigint.`,
    );
  if ((typeof key === "string" && key !== "") || typeof key === "bigint" || Number.isFinite(key)) return String(key);
  throw new Error(`it returned ${JSON.stringify(encode(key))} instead of a string or a number.`);
}

/** Facts are refused rather than cut, because a rule would read the cut ones wrongly. */
function asFacts(facts: unknown): Json {
  const encoded = encode(facts);
  const limit = 2 * MAX_SHOWN_BYTES;
  if (cutToSize(encoded, limit) !== encoded) throw new Error(`it returned more than ${limit} bytes.`);
  return encoded;
}

function asOpinion(answer: unknown): ToolOpinion {
  const { type, reason } = (
    typeof answer === "object" && answer !== null ? { type: null, ...answer } : { type: answer }
  ) as Record<string, unknown>;
  const decision = typeof answer === "object" && typeof type !== "string" ? undefined : RULINGS.get(type);
  if (!decision) throw new Error(`it returned ${JSON.stringify(encode(answer))}, which is not an approval value.`);
  return typeof reason === "string" && reason
    ? { decision, reason: reason.slice(0, 2000).toWellFormed() }
    : { decision };
}

export function describeError(error: unknown): string {
  const encoded = encode(error instanceof Error ? error.message || error.name : error);
  const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
  return `${typeof encoded === "string" ? encoded : JSON.stringify(encoded)}${cause}`
    .slice(0, MAX_ERROR_CHARACTERS)
    .toWellFormed();
}
