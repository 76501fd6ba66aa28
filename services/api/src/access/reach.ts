import {
  type ApprovalRecord,
  DIMENSIONS,
  type EffectRecord,
  isEligible,
  matchesAny,
  originalToolOf,
  type QuestionRecord,
  summaryOf,
  type TaskState,
} from "@rienda/core";
import type { Store } from "@rienda/engine";
import { type Budget, budgetInWords, hasRole, isSamePerson, type Person } from "@rienda/protocol";
import type { DecisionRequest } from "@rienda/protocol/api";
import { problem } from "../http/problems.ts";
import type { Caller } from "./caller.ts";

// Which records a key reaches. Its roles have already let it through to the route.

/** Something that waits for a person. */
type Request = ApprovalRecord | QuestionRecord;

export function reachesAgent({ agents }: Caller, agent: string | null): boolean {
  return agents === null || (agent !== null && matchesAny(agents, agent));
}

export function reachesTool({ tools }: Caller, tool: string): boolean {
  return tools === null || matchesAny(tools, tool) || matchesAny(tools, originalToolOf(tool));
}

/** Every name under which something of the caller's may be stored. */
export function namesOf({ name, formerNames = [] }: Caller): string[] {
  return [name, ...formerNames];
}

/** Whether it may cancel or resume a task that it can see. */
export function commands(caller: Caller, state: TaskState): boolean {
  return hasRole(caller, "operator") || (owns(caller, state) && (state.agent === null || hasRole(caller, "submitter")));
}

export function owns(caller: Caller, { owner }: { owner: string }): boolean {
  return hasRole(caller) || namesOf(caller).includes(owner);
}

function isInScope(caller: Caller, { agent, tool }: { agent: string | null; tool?: string | null }): boolean {
  return reachesAgent(caller, agent) && (!tool || reachesTool(caller, tool));
}

/** All that decides who may see a request. */
export interface Audience {
  agent: string | null;
  tool: string | null;
  owner: string;
  groups: string[];
  /** Those who have voted or edited go on seeing it, whatever its groups become. */
  participants: string[];
}

export function audienceOf(request: Request | EffectRecord): Audience {
  const { agent, owner } = request;
  const common = { agent, owner, tool: "tool" in request ? request.tool : null, groups: [], participants: [] };
  if (!("decisions" in request)) return common;
  const participants = [...request.decisions, ...(request.edited?.edits ?? [])].map(({ by }) => by);
  return { ...common, groups: summaryOf(request.needs).approvers, participants };
}

export function isAudience(caller: Caller, audience: Audience): boolean {
  if (!isInScope(caller, audience)) return false;
  if (hasRole(caller, "delegate", "auditor")) return true;
  if (!hasRole(caller, "approver") || isSamePerson(audience.owner, caller.name)) return false;
  return isEligible(caller.groups, audience.groups) || audience.participants.includes(caller.name);
}

export function seesRequest(caller: Caller, request: Request): boolean {
  return isAudience(caller, audienceOf(request));
}

export function seesEffect(caller: Caller, effect: EffectRecord): boolean {
  return hasRole(caller, "auditor") && isInScope(caller, effect);
}

/** A journal shows the calls of every tool, so an auditor of some tools reads a task only as their approver would. */
export function listsTask(caller: Caller, state: TaskState): boolean {
  if (hasRole(caller, "submitter", "caller") && owns(caller, state)) return true;
  return hasRole(caller, "auditor") && caller.tools === null && reachesAgent(caller, state.agent?.name ?? null);
}

export async function seesTask({ store }: { store: Store }, caller: Caller, state: TaskState): Promise<boolean> {
  if (listsTask(caller, state)) return true;
  if (!hasRole(caller, "approver", "delegate", "auditor")) return false;
  const { approvals, questions } = await store.records.ofTask(state.id);
  return [...approvals, ...questions].some((request) => seesRequest(caller, request));
}

export function refuseOwnTask({ by, groups }: Person, { owner }: Request): void {
  if (groups !== "all" && isSamePerson(by, owner))
    throw problem("forbidden", `${by} submitted this task, and cannot decide on it.`, "Ask another approver.");
}

function groupsOf(caller: Caller): Pick<Person, "groups" | "memberOf"> {
  if (!hasRole(caller)) return { groups: caller.groups };
  return { groups: "all", ...(caller.groups.length > 0 && { memberOf: caller.groups }) };
}

/** Who is deciding: the key's holder, or the person that a delegate speaks for. */
export function personDeciding(caller: Caller, request: Request, onBehalfOf: DecisionRequest["onBehalfOf"]): Person {
  if (!isInScope(caller, request))
    throw problem("forbidden", `The key ${caller.name} is for other agents or tools.`, "Ask another approver.");
  if (!hasRole(caller, onBehalfOf ? "delegate" : "approver")) {
    throw onBehalfOf
      ? problem("forbidden", "Only a delegate may decide on behalf of someone.", "Leave onBehalfOf out.")
      : problem("forbidden", "A delegate decides only on behalf of a person.", "Add onBehalfOf: { id, groups }.");
  }
  // A delegate that has groups of its own can speak for no others.
  const mayClaim = (group: string): boolean => caller.groups.length === 0 || caller.groups.includes(group);
  const person: Person = onBehalfOf
    ? { by: onBehalfOf.id, via: `delegate:${caller.name}`, groups: onBehalfOf.groups.filter(mayClaim) }
    : { by: caller.name, via: "api", ...groupsOf(caller) };
  refuseOwnTask(person, request);
  return person;
}

/** Only an administrator may go beyond the budget that the agent's author set. */
export function checkBudgetRaise(caller: Caller, allowed: Budget, asked: Partial<Budget> = {}): void {
  const capOf = (cap: number | null | undefined): number => (cap === null ? Number.POSITIVE_INFINITY : (cap ?? 0));
  const raised = DIMENSIONS.find((dimension) => capOf(asked[dimension]) > capOf(allowed[dimension]));
  if (raised && !hasRole(caller)) {
    throw problem(
      "forbidden",
      `The agent's budget allows ${budgetInWords(raised, allowed[raised] ?? 0)}, and a submitter may only lower it.`,
      "Ask an administrator.",
    );
  }
}
