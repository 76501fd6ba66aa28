import {
  type Call,
  type Command,
  claimPrefixOf,
  FIRST_OFFER,
  holdsClaim,
  mintToken,
  readAtOnce,
  runningEffectOf,
  subjectOf,
  unknownProvenance,
  unreportedTryOf,
} from "@rienda/core";
import {
  canonicalJson,
  containsMasks,
  contractVersion,
  type Intent,
  type Judgement,
  type RunOutcome,
  type TaskSpec,
} from "@rienda/protocol";
import type { ClaimRequest } from "@rienda/protocol/api";
import type { ToolPort } from "../ports/tools.ts";
import { type Snapshot, timeOf } from "../snapshot.ts";
import type { Store } from "../store/store.ts";
import { judgementOf } from "./judgement.ts";

// The path of call.ts for a function that runs in its caller's process. The caller's request stands in for the job and
// for the tool's hooks, and its report for the runner's. The commands, and so the rules, are those of every call.

/** A request for a claim, with the policy to judge it by. */
export interface Asking {
  store: Store;
  rules: Pick<ToolPort, "policy" | "env">;
  request: ClaimRequest;
}

type Offered = Pick<Call, "id" | "seq" | "tool" | "args" | "approval">;

async function commandFor(
  { store, rules, request }: Asking,
  task: Parameters<typeof subjectOf>[0],
  call: Offered,
  now: number,
  tried?: Pick<Judgement, "facts">,
): Promise<Command> {
  const { tool: name, effect, key = null, driftingFacts, timeout: timeoutMs } = request;
  // Another try of an idempotent effect keeps its facts. Fresh ones may have been changed by the first try.
  const { facts = null } = tried ?? request;
  const contract = contractVersion({ name, description: "", inputSchema: {}, outputSchema: null, effect });
  const { args, approval } = call;
  const edit = approval?.edited && { was: approval.edited.proposedArgs, now: args };
  // Nothing that a caller sends is masked, so a text that looks like a mask is its true value.
  const asSent = containsMasks([args, facts]) ? { args, facts } : undefined;
  const judgement = await judgementOf(rules, {
    subject: subjectOf(task),
    now,
    call,
    listing: { contract, effect, driftingFacts },
    prepared: { args, key: key === null ? null : String(key).toWellFormed(), facts, unmasked: asSent, opinion: null },
    lookupTimes: [],
    findProvenance: async () => unknownProvenance(args, edit),
  });
  const owed = { toolCallId: call.id, seq: call.seq };
  if ("isError" in judgement) return { type: "refuseCall", ...owed, failure: judgement };
  // One caller's token can be given a second try, and no two tries may have the same claim token.
  const token = claimPrefixOf(request.token) + mintToken();
  const terms = { token, timeoutMs, leaseMs: store.leaseMs, keyTtlMs: null, reconcilable: false };
  return { type: "judge", ...owed, judgement, terms };
}

/** The command that judges a new guarded call, to be stored in the commit that creates its task. */
export function firstJudging(
  asking: Asking,
  spec: TaskSpec,
  { toolCallId, tool, args }: Intent,
  now: number,
): Promise<Command> {
  return commandFor(asking, spec, { id: toolCallId, seq: FIRST_OFFER, tool, args, approval: null }, now);
}

/** A key and facts belong to the arguments that they were looked up for, and a reviewer may have edited those since. */
function fits({ args, key = null, facts = null }: ClaimRequest, call: Call): boolean {
  return (key === null && facts === null) || canonicalJson(args) === canonicalJson(call.args);
}

/** Judges the call, if it waits for its caller, and says whether this caller may run the function now. */
export async function askForClaim(asking: Asking, known: Snapshot): Promise<{ snapshot: Snapshot; mayRun: boolean }> {
  const { store, request } = asking;
  const taskId = known.state.id;
  let snapshot = known;
  const [offered] = known.state.calls;
  if (offered?.phase === "offered" && fits(request, offered)) {
    const command = await commandFor(
      asking,
      known.state,
      offered,
      timeOf(known),
      runningEffectOf(known.state, offered.id),
    );
    const executed = await store.tasks.execute(taskId, command, known);
    if (executed?.work?.type === "read") return { snapshot: executed, mayRun: true };
    snapshot = executed ?? known;
  }
  // The approval service would park it a moment later. Doing that here lets the answer name the approval.
  const [call] = snapshot.state.calls;
  if (call?.phase === "gated")
    snapshot =
      (await store.tasks.execute(taskId, { type: "park", toolCallId: call.id, seq: call.seq }, snapshot)) ?? snapshot;
  return { snapshot, mayRun: holdsClaim(snapshot.state, request.token, timeOf(snapshot)) };
}

/** Commits how the caller's function ended. Gives `undefined` if this token has nothing left to report. */
export async function reportClaim(
  { tasks }: Store,
  snapshot: Snapshot,
  callerToken: string,
  outcome: RunOutcome,
): Promise<Snapshot | undefined> {
  const { state } = snapshot;
  const ran = { outcome, durationMs: Math.max(0, timeOf(snapshot) - state.changedAt) };
  const open = unreportedTryOf(state, callerToken);
  if (open)
    return tasks.execute(
      state.id,
      { type: "reportEffect", effectId: open.effect.id, token: open.token, ...ran },
      snapshot,
    );

  // A read has no claim, since it is harmless to repeat. Any attempt may run it, and the first report counts.
  const [call] = state.calls;
  if (call?.phase !== "offered" || !call.judgement || !readAtOnce(state, call, { judgement: call.judgement }))
    return undefined;
  const read = { toolCallId: call.id, seq: call.seq, judgement: call.judgement };
  return tasks.execute(state.id, { type: "reportRead", ...read, ...ran }, snapshot);
}
