import { type ApiKey, type Grant, hasRole } from "@rienda/protocol";
import { agentsHolding, isOwnWork, type RecordSubject, subjectOf, subjectOfRecord } from "../call/subject.ts";
import { matchesAny } from "../glob.ts";
import { isEligible, summaryOf } from "../task/needs.ts";
import type { ApprovalRecord, EffectRecord, QuestionRecord } from "../task/records.ts";
import type { TaskState } from "../task/state.ts";
import { originalToolOf } from "../task/undo.ts";

// Which records a key or a person may reach. A key that is confined to an agent can audit that agent's sub-agents too.
// But it can submit to, and decide for, only the agents that it names.

export type Viewer = Pick<ApiKey, "name" | "roles" | "groups" | "agents" | "tools"> & {
  /** Other spellings of a person's name, which own tasks or notes that were stored earlier. */
  formerNames?: string[];
};

/** Something that waits for a person. */
export type RequestRecord = ApprovalRecord | QuestionRecord;

export function reachesAgent({ agents }: Viewer, agent: string | null): boolean {
  return agents === null || (agent !== null && matchesAny(agents, agent));
}

export function reachesTool({ tools }: Viewer, tool: string | null): boolean {
  return tools === null || tool === null || matchesAny(tools, tool) || matchesAny(tools, originalToolOf(tool));
}

function audits(viewer: Viewer, subject: Pick<RecordSubject, "agents">): boolean {
  return hasRole(viewer, "auditor") && agentsHolding(subject).some((agent) => reachesAgent(viewer, agent));
}

/** Every name under which something of the viewer's may be stored. */
export function namesOf({ name, formerNames = [] }: Viewer): string[] {
  return [name, ...formerNames];
}

export function owns(viewer: Viewer, { owner }: { owner: string }): boolean {
  return hasRole(viewer) || namesOf(viewer).includes(owner);
}

/** Whether the viewer may cancel, resume or message a task that they can see. */
export function mayCommand(viewer: Viewer, state: TaskState): boolean {
  return hasRole(viewer, "operator") || (owns(viewer, state) && (state.agent === null || hasRole(viewer, "submitter")));
}

/** The fields that decide who may see a request. They are few, so an inbox can keep them for every request. */
export interface Audience extends Pick<RecordSubject, "owner" | "submitter" | "agent" | "agents"> {
  tool: string | null;
  groups: string[];
  /** Those who have voted or edited go on seeing the request, whatever its groups become. */
  participants: string[];
}

export function audienceOf(request: RequestRecord | EffectRecord): Audience {
  const { owner, submitter, agent, agents } = subjectOfRecord(request);
  const tool = "tool" in request ? request.tool : null;
  const common = { owner, submitter, agent, agents, tool, groups: [], participants: [] };
  if (!("decisions" in request)) return common;
  const participants = [...request.decisions, ...(request.edited?.edits ?? [])].map(({ by }) => by);
  return { ...common, groups: summaryOf(request.needs).approvers, participants };
}

export interface RequestEntry {
  id: string;
  toolCallId: string;
  audience: Audience;
}

export function requestEntryOf(request: RequestRecord): RequestEntry {
  return { id: request.id, toolCallId: request.toolCallId, audience: audienceOf(request) };
}

/** What the rules of access need of a task's past, which its state does not hold. */
export interface RequestIndex {
  approvals: Map<string, RequestEntry>;
  questions: Map<string, RequestEntry>;
  /** The id of the call that returned each image, by the id of its file. */
  imageCalls: Map<string, string>;
}

/** Whether the viewer's key is for the agent and the tool that a request is about, as it must be to decide on it. */
export function isInScope(viewer: Viewer, { agent, tool }: Audience): boolean {
  return reachesAgent(viewer, agent) && reachesTool(viewer, tool);
}

/** A delegate with no groups of its own may speak for any. An admin is not confined by its groups. */
export function speaksForAll(viewer: Viewer): boolean {
  return hasRole(viewer) || (hasRole(viewer, "delegate") && viewer.groups.length === 0);
}

export function isAudience(viewer: Viewer, audience: Audience): boolean {
  if (audits(viewer, audience) && reachesTool(viewer, audience.tool)) return true;
  if (!isInScope(viewer, audience)) return false;
  if (speaksForAll(viewer) || (hasRole(viewer, "delegate") && isEligible(viewer.groups, audience.groups))) return true;
  if (!hasRole(viewer, "approver") || isOwnWork(audience, viewer.name)) return false;
  return isEligible(viewer.groups, audience.groups) || audience.participants.includes(viewer.name);
}

export function seesRequest(viewer: Viewer, request: RequestRecord): boolean {
  return isAudience(viewer, audienceOf(request));
}

/** A grant is seen by those who could see its approval, and by operators. */
export function seesGrant(viewer: Viewer, { owner, submitter, agents, tool, approvers, votes }: Grant): boolean {
  const participants = votes.map(({ by }) => by);
  const audience = { owner, submitter, agent: agents.at(-1) ?? null, agents, tool, groups: approvers, participants };
  return isAudience(viewer, audience) || (hasRole(viewer, "operator") && isInScope(viewer, audience));
}

export function seesEffect(viewer: Viewer, effect: EffectRecord): boolean {
  return audits(viewer, subjectOfRecord(effect)) && reachesTool(viewer, effect.tool);
}

/**
 * Whether the viewer may list the task and read all of it. A journal shows the calls of every tool, so an auditor of some
 * tools may not. Anyone else reaches a task only through one of its requests, and reads an `Excerpt` of it.
 */
export function seesWholeTask(viewer: Viewer, state: TaskState): boolean {
  if (hasRole(viewer, "submitter", "caller", "operator") && owns(viewer, state)) return true;
  return viewer.tools === null && audits(viewer, subjectOf(state));
}
