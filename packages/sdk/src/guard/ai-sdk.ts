import { messageOf } from "@rienda/protocol/errors";
import { Attempt, type Outcome } from "./attempt.ts";
import type { Validator } from "./edits.ts";
import { isToolError, Refused, Waiting } from "./errors.ts";
import { requireId } from "./guard.ts";
import type { GuardOptions } from "./options.ts";
import { asJson } from "./values.ts";

// The AI SDK's types are written out here as far as they are used, so that this package need not depend on it.

interface Execution {
  toolCallId: string;
  messages: readonly { role: string; content: unknown }[];
  abortSignal?: AbortSignal | undefined;
}

interface ModelOutput {
  type: string;
  value?: unknown;
}

interface SdkTool {
  inputSchema?: unknown;
  needsApproval?: unknown;
  execute?(input: object, execution: Execution): unknown;
  toModelOutput?(call: { toolCallId: string; output: unknown }): ModelOutput | PromiseLike<ModelOutput>;
}

type ApprovalStatus = { type: "user-approval" | "denied"; reason: string } | undefined;
type Gate = (input: unknown, execution: Execution) => Promise<ApprovalStatus>;
type InputOf<Tool> = Tool extends { execute?: (input: infer Input, execution: never) => unknown } ? Input : never;
type Shared = Pick<GuardOptions<unknown>, "client" | "metadata" | "onWait">;

export interface GuardToolsOptions<Tools> extends Shared {
  /** The id of the run or of the conversation. It must be the same when the run is resumed. */
  runId: string;
  /** The tools to guard, each with the options of `guard`. The others are left as they are. */
  guard: { [Name in keyof Tools]?: Partial<GuardOptions<InputOf<Tools[Name]>>> };
  /**
   * `false` ends the run with a `tool-approval-request` where a call would wait. It sets the run's `toolApproval`,
   * and costs an allowed call a third request.
   */
  wait?: boolean;
}

/** Guards tools of the AI SDK for one run. Spread what it returns into `generateText`, `streamText` or an agent. */
export function guardTools<Tools extends Record<string, object>>(
  tools: Tools,
  { runId, guard, wait = true, ...shared }: GuardToolsOptions<NoInfer<Tools>>,
): { tools: Tools; toolApproval?: { [Name in keyof Tools]?: Gate } } {
  requireId(runId, "runId");
  const guarded = Object.entries(guard).map(([name, own]) => {
    const tool: SdkTool | undefined = tools[name];
    if (!tool?.execute) throw new TypeError(`There is no tool ${name} with an \`execute\` to guard.`);
    if (tool.needsApproval && !wait)
      throw new TypeError(
        `\`wait: false\` would override the needsApproval of ${name}. Move that rule to policy.yaml.`,
      );
    const options = { tool: name, inputSchema: validatorOf(tool.inputSchema), ...shared, ...own };
    return { name, ...guardTool(tool, options, runId) };
  });
  const gates = Object.fromEntries(guarded.map(({ name, gate }) => [name, gate]));
  return {
    tools: { ...tools, ...Object.fromEntries(guarded.map(({ name, tool }) => [name, tool])) },
    ...(!wait && { toolApproval: gates as { [Name in keyof Tools]?: Gate } }),
  };
}

function guardTool(tool: SdkTool, options: GuardOptions<object>, runId: string): { tool: SdkTool; gate: Gate } {
  /** By tool call id: the attempts that were told to run in the gate. `execute` takes each only once. */
  const claimed = new Map<string, Attempt<object, unknown>>();
  const notes = new Map<string, string | undefined>();
  function attemptAt(input: unknown, { toolCallId, messages }: Execution): Attempt<object, unknown> {
    // `runId` may name a whole conversation, whose user may well ask for the same thing again.
    const asked = messages.filter(({ role }) => role === "user");
    const last = asked.at(-1)?.content;
    const words = Array.isArray(last) ? last.map((part) => Object(part).text) : last;
    return new Attempt(options, input as object, [runId, toolCallId], JSON.stringify([runId, asked.length, words]));
  }

  const gate: Gate = async (input, { toolCallId, messages }) => {
    // The SDK cannot park a call a second time, so a resumed call is left to `execute`.
    if (isResumed(toolCallId, messages)) return undefined;
    try {
      const attempt = attemptAt(input, { toolCallId, messages });
      const claim = await attempt.ask(false);
      if (claim.status === "run") claimed.set(toolCallId, attempt);
      return claim.status === "waiting" ? { type: "user-approval", reason: new Waiting(claim).message } : undefined;
    } catch (error) {
      // A throw would end the whole step, and leave in doubt the calls that have already been claimed in it.
      return { type: "denied", reason: notStarted(options.tool, error) };
    }
  };

  async function execute(input: object, execution: Execution): Promise<unknown> {
    const { toolCallId, abortSignal: signal } = execution;
    let hasStarted = false;
    try {
      const attempt = claimed.get(toolCallId) ?? attemptAt(input, execution);
      claimed.delete(toolCallId);
      const outcome = await attempt.carryOut(
        (args, { idempotencyKey }) => {
          hasStarted = true;
          return lastOf(tool.execute?.(args, Object.assign({ idempotencyKey }, execution)));
        },
        { wait: true, signal },
      );
      notes.set(toolCallId, noteOn(outcome));
      return outcome.result;
    } catch (error) {
      if (signal?.aborted || (hasStarted && (isToolError(error) || options.effect === "read"))) throw error;
      if (error instanceof Refused && !hasStarted)
        throw new Refused(error.code, `${options.tool} was not carried out. ${error.message}`, error.taskId);
      const inDoubt = `${options.tool} failed, but may have taken effect. Do not call it again: a person will check.`;
      const words = hasStarted ? `${inDoubt} The error was: ${messageOf(error)}` : notStarted(options.tool, error);
      throw new Error(words, { cause: error });
    }
  }

  /** The app gets the tool's own output, in its own type. Only the model gets the note. */
  async function toModelOutput(call: { toolCallId: string; output: unknown }): Promise<ModelOutput> {
    const { toolCallId, output } = call;
    const plain = (): ModelOutput => ({ type: typeof output === "string" ? "text" : "json", value: asJson(output) });
    const [given, note] = [(await tool.toModelOutput?.(call)) ?? plain(), notes.get(toolCallId)];
    if (!note) return given;
    const { type, value } = given;
    if (type === "content") return { ...given, value: [{ type: "text", text: note }, ...(value as unknown[])] };
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return { ...given, type: type.startsWith("error") ? "error-text" : "text", value: `${note}\nResult: ${text}` };
  }

  return { tool: { ...tool, execute, toModelOutput }, gate };
}

function notStarted(tool: string, error: unknown): string {
  return `This attempt at ${tool} was denied, because it could not be checked. ${messageOf(error)}`;
}

function noteOn({ editedArgs, isDuplicate }: Outcome<unknown>): string | undefined {
  const edit = editedArgs && `A reviewer changed the arguments of this call to ${JSON.stringify(editedArgs)}.`;
  const repeat =
    isDuplicate && "An earlier call had already done this, so nothing ran again. The result is that call's.";
  return [edit, repeat].filter(Boolean).join(" ") || undefined;
}

/** Whether the last message answers a request to approve this call. */
function isResumed(toolCallId: string, messages: Execution["messages"]): boolean {
  type Part = { type: string; approvalId?: string; toolCallId?: string };
  const partsOf = (some: Execution["messages"], type: string): Part[] =>
    some.flatMap(({ content }): Part[] => (Array.isArray(content) ? content : [])).filter((part) => part.type === type);
  const answered = partsOf(messages.slice(-1), "tool-approval-response").map(({ approvalId }) => approvalId);
  return partsOf(messages, "tool-approval-request").some(
    (request) => request.toolCallId === toolCallId && answered.includes(request.approvalId),
  );
}

/** A tool that streams has not ended until its last output, which is its result. */
async function lastOf(output: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

/** A tool's schema is a standard one, or one from the SDK's `jsonSchema` or `zodSchema`, or a function that gives one. */
function validatorOf(given: unknown): Validator<object> | undefined {
  if ("~standard" in Object(given)) return given as Validator<object>;
  if (typeof given === "function") return validatorOf(given());
  type Checked = { success: true; value: object } | { success: false; error: unknown };
  const { validate: check } = Object(given) as { validate?: (value: unknown) => Checked | PromiseLike<Checked> };
  if (!check) return undefined;
  const validate = async (value: unknown) => {
    const checked = await check(value);
    return checked.success ? { value: checked.value } : { issues: [{ message: messageOf(checked.error) }] };
  };
  return { "~standard": { validate } };
}
