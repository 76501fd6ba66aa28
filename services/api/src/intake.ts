import { type Command, callId, DEFAULT_BUDGET, mintTaskId, subjectOf } from "@rienda/core";
import type { StoredFile } from "@rienda/engine";
import { blobOf, type Snapshot } from "@rienda/engine";
import type { StoredTask } from "@rienda/engine/ports";
import { agentFileOf, needingScope, teamOf, versionsOf } from "@rienda/project";
import {
  type Agent,
  type Budget,
  type CatalogTool,
  conductOf,
  describeFinding,
  digest,
  type Intent,
  type JsonObject,
  type TaskSpec,
} from "@rienda/protocol";
import type { Submission } from "@rienda/protocol/api";
import { newTrace } from "@rienda/telemetry";
import { z } from "zod";
import type { Caller } from "./access/caller.ts";
import { checkBudgetRaise } from "./access/reach.ts";
import type { Api } from "./context.ts";
import { findAttachments } from "./files/access.ts";
import { problem } from "./http/problems.ts";
import type { Handling } from "./http/route.ts";
import { findAgent, findTool } from "./lookup.ts";

export const intakeHeaders = z.object({
  "idempotency-key": z
    .string()
    .min(1)
    .max(255)
    .optional()
    .describe("Repeating it with the same body gives the same task."),
  traceparent: z.string().optional(),
});

type Particulars = Omit<TaskSpec, "id" | "owner" | "idempotency" | "trace"> & {
  call?: Omit<Intent, "toolCallId">;
  files?: StoredFile[];
  /** A command for that call, to be stored together with the task. */
  first?: (spec: TaskSpec, intent: Intent, now: number) => Promise<Command>;
};

/** A request for a task. `key` is its idempotency key, and a repeat of that must have the same `request`. */
export interface Applicant {
  api: Api;
  caller: Caller;
  idempotency: TaskSpec["idempotency"];
  traceparent: string | undefined;
  /** A schedule is an owner of its own and takes no outside input, so its notes need no further scope. */
  isSchedule?: boolean;
  fromWebhook?: boolean;
  eventType?: string;
  mayReplay?: string;
  /** Whoever ran a trigger by hand. The task's owner is the trigger. */
  runBy?: string | undefined;
  /** The time that a schedule is fired for. */
  dueAt?: number | undefined;
}

/** A client that starts over uploads its files again, which gives them new ids and must still count as a repeat. */
function byContent(body: unknown): unknown {
  const { attachments } = Object(body) as { attachments?: string[] };
  return attachments ? { ...Object(body), attachments: attachments.map(blobOf) } : body;
}

export function applicantOf({ api, caller, body, http }: Handling<unknown, unknown>): Applicant {
  const header = http.req.header("idempotency-key");
  const idempotency = header
    ? { key: digest([caller.name, header]), request: digest([http.req.path, byContent(body)]) }
    : null;
  return { api, caller, idempotency, traceparent: http.req.header("traceparent") };
}

export interface Accepted extends Snapshot {
  isRepeat: boolean;
}

/** Creates a task, unless the request repeats an earlier one. A repeat is answered even if a new task would be refused. */
export async function accept(
  { api, caller, idempotency, traceparent }: Applicant,
  describe: () => Promise<Particulars>,
): Promise<Accepted> {
  const { tasks, adapter } = api.store;
  const id = mintTaskId();
  let snapshot = idempotency ? await tasks.readByKey(idempotency.key) : undefined;
  if (!snapshot) {
    const [{ call, files = [], first, ...particulars }, fullness, basis] = await Promise.all([
      describe(),
      adapter.fullness(),
      tasks.readBeforeCreating(id),
    ]);
    if (fullness) throw problem("store_full", fullness.message, fullness.remedy);
    const trace = newTrace(traceparent);
    const intent = call && { ...call, toolCallId: callId(id, 0, 1) };
    // An undo belongs to the original's work, whichever key asks for it.
    const metadata = { ...particulars.metadata, ...(!particulars.stem && caller.metadata) };
    const attached = files.length > 0 && { attachments: files.map(({ file }) => file) };
    const spec = { id, owner: caller.name, idempotency, trace, ...particulars, metadata, ...attached };
    // A direct call needs no model, and so costs nothing.
    if (spec.agent) await checkQuotas(api, spec, basis);
    const next = first && intent ? [await first(spec, intent, basis.now)] : [];
    snapshot = await api.store.files.attach(id, files, () => tasks.create(spec, intent, next, basis));
  }
  if (snapshot.state.idempotency?.request !== idempotency?.request) {
    throw problem(
      "idempotency_conflict",
      `This Idempotency-Key was used for ${snapshot.state.id}, with another body.`,
      "Use a new key for a new request.",
    );
  }
  return { ...snapshot, isRepeat: snapshot.state.id !== id };
}

/** A look at a quota forgets what is older than its window, so it must go by the store's time. */
async function checkQuotas({ store }: Api, spec: TaskSpec, { now, configVersion }: StoredTask): Promise<void> {
  const excess = await store.quotaUse.excess(subjectOf(spec), now, configVersion);
  if (excess) throw problem("quota_exceeded", excess.message, "Submit it once the quota has room, or has been raised.");
}

export function acceptTask(
  applicant: Applicant,
  submission: Submission,
  filesOf = (): Promise<StoredFile[]> => findAttachments(applicant, submission.attachments),
): Promise<Accepted> {
  const { api, caller } = applicant;
  return accept(applicant, async () => {
    const agent = findAgent(api, caller, submission.agent);
    checkBudgetRaise(caller, agent.budget, submission.budget);
    const budget = { ...agent.budget, ...submission.budget };
    const { team, errors } = teamOf(agent, api.project);
    if (errors.length > 0)
      throw problem(
        "invalid_agent",
        `A sub-agent of ${agent.name} cannot be loaded.`,
        errors.map(describeFinding).join(" "),
      );
    if (!applicant.isSchedule) checkScope(api, agent, submission);
    await Promise.all(
      [agent, ...team].flatMap((one) => [checkCostCap(api, one, budget), api.store.catalog.saveAgent(one)]),
    );
    return {
      agent: { name: agent.name, version: agent.version },
      input: submission.input,
      metadata: submission.metadata ?? {},
      seed: submission.seed ?? null,
      threadId: submission.threadId ?? null,
      ...(submission.stream && { stream: true as const }),
      memoryScope: submission.memoryScope ?? null,
      budget,
      expectCalls: agent.expectCalls,
      ...conductOf(agent),
      ...(applicant.fromWebhook && { fromWebhook: true as const }),
      ...(applicant.eventType && { eventType: applicant.eventType }),
      ...(applicant.mayReplay && { mayReplay: applicant.mayReplay }),
      ...(applicant.runBy && { steeredBy: [applicant.runBy] }),
      ...(applicant.dueAt && { since: applicant.dueAt }),
      ...versionsOf(team),
      files: await filesOf(),
    };
  });
}

function checkScope({ project }: Api, agent: Agent, { memoryScope, threadId }: Submission): void {
  const keeper = memoryScope || threadId ? undefined : needingScope(agent, project);
  if (!keeper) return;
  const who = keeper.name === agent.name ? agent.name : `${keeper.name}, a sub-agent of ${agent.name},`;
  throw problem(
    "scope_required",
    `${who} keeps notes, and this task does not say whose they are.`,
    `Give a memoryScope, such as the customer's id (--memory-scope in the CLI), or a threadId. If one owner's tasks may all read each other's notes, write \`memory: shared\` in ${agentFileOf(keeper.name)}.`,
  );
}

/** A task with no agent, of this one call. */
export function acceptCall(
  applicant: Applicant,
  name: string,
  args: JsonObject,
  metadata: JsonObject = {},
): Promise<Accepted> {
  return accept(applicant, async () =>
    directCall(requireEnabled(await findTool(applicant.api, applicant.caller, name)), args, metadata),
  );
}

export function requireEnabled(tool: CatalogTool): CatalogTool {
  if (tool.enabled) return tool;
  const remedy = `An administrator can run \`rienda tools enable ${tool.name}\`.`;
  throw problem("tool_disabled", `The tool ${tool.name} is switched off.`, remedy);
}

export function directCall(
  { name: tool, pool, timeoutMs }: Pick<CatalogTool, "name" | "pool" | "timeoutMs">,
  args: JsonObject,
  metadata: JsonObject,
): Particulars {
  return {
    agent: null,
    input: { tool, args },
    metadata,
    seed: null,
    threadId: null,
    memoryScope: null,
    budget: { ...DEFAULT_BUDGET, seconds: DEFAULT_BUDGET.seconds + Math.ceil(timeoutMs / 1000) },
    expectCalls: [],
    call: { tool, args, route: { to: "pool", pool, postprocess: false } },
  };
}

export async function checkCostCap({ project, settings }: Api, agent: Agent, budget: Budget): Promise<void> {
  if (budget.costUsd === null) return;
  // Where only the orchestrator knows the default model, it makes this check itself.
  const models = [agent.model ?? settings.RIENDA_MODEL ?? [], agent.fallback].flat();
  const objection = await project.prices.objectionToCap(models);
  if (objection) throw objection;
}
