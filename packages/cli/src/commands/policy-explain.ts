import { applyPolicy, needsOf, provenanceOf, Sources, underLimits } from "@rienda/core";
import { findToolFiles, invalidProject, loadPolicy, policyEnvOf, readConfig, readEnvironment } from "@rienda/project";
import { suggestion } from "@rienda/project/nearest";
import {
  counted,
  exactDuration,
  isJsonObject,
  type Json,
  type JsonObject,
  type Need,
  RiendaError,
  sameInWords,
  type VerdictKind,
} from "@rienda/protocol";
import { Toolbox } from "@rienda/runner";
import { projectFolder } from "../project-folder.ts";
import type { JsonOption } from "../terminal/listing.ts";
import { show } from "../terminal/listing.ts";
import { inline } from "../terminal/text.ts";

type ExplainOptions = JsonOption & {
  project: string;
  facts?: Json;
  metadata?: Json;
  agent?: string;
  at?: number;
  trusted?: string;
  exposed: boolean;
};

interface Explanation {
  decision: VerdictKind;
  reason: string;
  rule: string | null;
  needs: Need[];
}

function objectIn(value: Json | undefined = {}, what: string): JsonObject {
  if (isJsonObject(value)) return value;
  throw new RiendaError("invalid_request", `${what} must be a JSON object.`, `Write it like '{"name": "value"}'.`);
}

/** Judges the call as a worker would, as if no limit had been used yet. */
async function judge(name: string, proposed: JsonObject, options: ExplainOptions): Promise<Explanation> {
  const project = projectFolder(options.project);
  const env = readEnvironment(project, process.env);
  const policy = loadPolicy(project);
  if (Array.isArray(policy)) throw invalidProject(policy);
  const config = readConfig(project, env);
  using toolbox = await Toolbox.load({ project, env, config, only: name, serves: () => true });
  const tool = toolbox.get(name);
  if (!tool && toolbox.isBroken(name)) throw invalidProject(toolbox.errors);
  if (!tool) {
    const names = [...findToolFiles(project).files, ...toolbox.listings].map((known) => known.name);
    throw new RiendaError("not_found", `There is no tool named "${name}".`, suggestion(name, names));
  }
  // Nothing of this call is stored, so nothing that it seals is ever opened.
  const session = await tool.open("", async () => "");
  if ("lost" in session) throw new RiendaError("tool_error", session.lost, "Run `rienda check`.");
  using _session = session;

  const metadata = objectIn(options.metadata, "--metadata");
  const context = { taskId: "task_explain", toolCallId: "call_explain", idempotencyKey: "explain", metadata };
  const prepared = await session.prepare(proposed, { ...context, facts: options.facts ?? null });
  const remedy = options.facts === undefined ? "If it reads facts, give them with --facts." : "Check --facts.";
  if ("lost" in prepared) throw new RiendaError("tool_error", prepared.lost, "Run `rienda check`.");
  if (!("key" in prepared)) {
    const { code, message } = prepared.observation.error;
    throw new RiendaError(code, message, code === "invalid_args" ? "Correct the arguments." : remedy);
  }
  const { args, facts, opinion } = prepared;
  const sources = new Sources();
  sources.add("input", true, options.trusted ?? null);
  sources.isExposed = options.exposed;
  const applied = applyPolicy(policy, {
    tool: name,
    effect: tool.listing.effect,
    opinion,
    args,
    facts,
    unmasked: { args: prepared.unmasked?.args, facts: options.facts },
    subject: { agents: options.agent ? [options.agent] : [], metadata },
    env: policyEnvOf(env),
    now: options.at ?? Date.now(),
    ...provenanceOf(sources, args),
  });
  if ("error" in applied) throw new RiendaError("policy_error", applied.error, remedy);
  const verdict = underLimits(applied.verdict, applied.charges, () => 0);
  const { decision, reason, rule } = verdict;
  return { decision, reason, rule, needs: decision === "ask" ? needsOf(verdict) : [] };
}

function describeNeed({ rule, approvers, quorum, membersOnly, grant }: Need): string[] {
  const who =
    approvers.length > 0 ? `from ${approvers.join(" or ")}${membersOnly ? ", members only" : ""}` : "from any approver";
  return [
    inline(`Needs     ${counted(quorum, "vote")} ${who}${rule ? ` (${rule})` : ""}`),
    ...(grant ? [inline(`Grant     for up to ${exactDuration(grant.upToMs)}, ${sameInWords(grant.same)}`)] : []),
  ];
}

export async function explain(tool: string, args: Json | undefined, options: ExplainOptions): Promise<void> {
  show(await judge(tool, objectIn(args, "The arguments"), options), options, ({ decision, reason, rule, needs }) => [
    `Decision  ${decision}`,
    inline(`Reason    ${reason}`),
    inline(`Rule      ${rule ?? "none"}`),
    ...needs.flatMap(describeNeed),
  ]);
}
