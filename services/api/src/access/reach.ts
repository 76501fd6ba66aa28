import {
  audienceOf,
  DIMENSIONS,
  Excerpt,
  isAudience,
  isInScope,
  isOwnWork,
  pendingApprovals,
  type RequestRecord,
  seesRequest,
  seesWholeTask,
  speaksForAll,
  subjectOfRecord,
  type TaskState,
} from "@rienda/core";
import { type Budget, budgetInWords, hasRole, type Person } from "@rienda/protocol";
import type { DecisionRequest } from "@rienda/protocol/api";
import type { Api } from "../context.ts";
import { problem } from "../http/problems.ts";
import { type Caller, credentialOf } from "./caller.ts";

// Applies the core's rules of access to a request. The caller's roles have already let it through to the route.

export async function seesTask({ store }: Api, caller: Caller, state: TaskState): Promise<boolean> {
  if (seesWholeTask(caller, state)) return true;
  if (!hasRole(caller, "approver", "delegate", "auditor")) return false;
  if (pendingApprovals(state).some((approval) => seesRequest(caller, approval))) return true;
  const { approvals, questions } = await store.requestIndexes.of(state);
  return [...approvals.values(), ...questions.values()].some(({ audience }) => isAudience(caller, audience));
}

/** What the caller may read of a task that they can see. `undefined` means all of it. */
export async function excerptFor({ store }: Api, caller: Caller, state: TaskState): Promise<Excerpt | undefined> {
  const seesEveryRequest = speaksForAll(caller) && caller.tools === null;
  if (seesEveryRequest || seesWholeTask(caller, state)) return undefined;
  const isAllInState = !state.attachments && state.usage.approvals === pendingApprovals(state).length;
  return new Excerpt(caller).update(state, isAllInState ? undefined : await store.requestIndexes.of(state));
}

/** A task that the caller can see, less what they may not read. Every view of a task is made from this. */
export async function readableState(api: Api, caller: Caller, state: TaskState): Promise<TaskState> {
  return (await excerptFor(api, caller, state))?.ofState(state) ?? state;
}

export function refuseOwnTask({ by, groups }: Person, request: RequestRecord): void {
  if (groups === "all" || !isOwnWork(subjectOfRecord(request), by)) return;
  const what =
    "undoes" in request ? "asked for this undo, or submitted the task that it is for" : "submitted this task";
  throw problem("forbidden", `${by} ${what}, and cannot decide on it.`, "Ask another approver.");
}

function groupsOf(caller: Caller): Pick<Person, "groups" | "memberOf"> {
  if (!hasRole(caller)) return { groups: caller.groups };
  return { groups: "all", ...(caller.groups.length > 0 && { memberOf: caller.groups }) };
}

/** Who is deciding: the key's holder, or the person that a delegate speaks for. */
export function personDeciding(
  caller: Caller,
  request: RequestRecord,
  onBehalfOf: DecisionRequest["onBehalfOf"],
): Person {
  if (!isInScope(caller, audienceOf(request)))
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
  return { ...person, credential: credentialOf(caller) };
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
