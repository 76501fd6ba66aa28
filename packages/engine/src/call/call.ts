import {
  asSeenFor,
  type Call,
  type Command,
  callbackLockOf,
  effectiveArgsOf,
  findCall,
  isWaitingInLine,
  lookupTimesIn,
  mintToken,
  phaseOf,
  readAs,
  readAtOnce,
  runningEffectOf,
  subjectOf,
  type TaskState,
  undoingBy,
  type Work,
} from "@rienda/core";
import { type ClaimTerms, type Failure, failure } from "@rienda/protocol";
import { LATER, type TakenJob } from "../ports/signals.ts";
import type { CallContext, ServedTool } from "../ports/tools.ts";
import { type Snapshot, timeOf } from "../snapshot.ts";
import type { ToolCatalog } from "../store/catalog.ts";
import type { Store } from "../store/store.ts";
import { watchTime } from "../time-watch.ts";
import { owesBriefing, readyForReview, withLaterTools } from "./briefing.ts";
import { type Attempt, contextOf, contextOfExecute, type ToolWorker } from "./context.ts";
import { refusalOfCopiedMask } from "./copied-masks.ts";
import { runEffect } from "./effect.ts";
import { callbackOf, callbackSecretFor, openHandle, withImages } from "./equipment.ts";
import { judgementOf } from "./judgement.ts";
import { commitBehindFences, isRekeying, learnFormerKeys } from "./rekeying.ts";
import { keyFreeingToolFor, undoToolFor } from "./taking-back.ts";

// The path of every call, top to bottom. A gated call takes it twice: once to be parked, and again once it is approved.

/** 1. Finds the call that a job is for, and waits until its tool has room for another call. */
export async function handleCall(worker: ToolWorker, job: TakenJob): Promise<typeof LATER | undefined> {
  const { tasks } = worker.store;
  const owed = { toolCallId: job.subject, seq: job.seq };
  if (job.redelivered) {
    // The loss is counted first and the retry is a new job, so a call that kills its worker cannot do so for ever.
    await tasks.execute(job.taskId, { type: "redeliver", ...owed });
    return;
  }
  let found = await findOwed(worker, job, job.snapshot);
  if (!found || found === LATER) return found;
  const { tool } = found;
  const { owner } = found.snapshot.state;
  if (tool.isSwampedFor(owner) || isRekeying(tool)) return LATER;
  const callbackSecret = await callbackSecretFor(worker, found);
  if (callbackSecret === LATER) return LATER;
  const hasToWait = (await worker.store.pace.before(found.snapshot, job.subject)) || tool.isBusy;
  const opened = await openHandle(worker, found.snapshot.state, tool);
  if ("lost" in opened) {
    await tasks.execute(job.taskId, { type: "loseRunner", ...owed, reason: opened.lost }, found.snapshot);
    return;
  }
  using handle = opened;
  // While the call waited, its task may have been cancelled or its tool switched off.
  if (hasToWait) found = await findOwed(worker, job);
  if (!found || found === LATER) return found;
  return await attemptCall({ ...found, tool, worker, handle, callbackSecret });
}

/** The job's call, if it is still owed and its tool may run. If the tool may not, the call ends or stalls here. */
async function findOwed(
  { store, tools }: ToolWorker,
  job: TakenJob,
  known?: Snapshot,
): Promise<Omit<Attempt, "worker" | "handle" | "callbackSecret"> | typeof LATER | undefined> {
  const snapshot = known ?? (await store.tasks.read(job.taskId));
  const call = snapshot && findCall(snapshot.state, job.subject);
  if (!snapshot || !call || phaseOf(call).job !== "call" || call.seq !== job.seq) return undefined;
  if (isWaitingInLine(snapshot.state)) return undefined;
  const owed = { toolCallId: call.id, seq: call.seq };
  const undoes = undoingBy(snapshot.state, call);
  const name = undoes && !undoes.byHand ? undoes.tool : call.tool;
  const tool = toolFor(tools, snapshot.state, call, name);
  const catalog = await store.catalog.tools(snapshot.configVersion);
  const listed = catalog.tools.get(name);
  // In a rolling deploy this replica may have another version of the tool than the one that the call was tried with,
  // approved for or proposed for. The call is then left to a replica that has that version, for as long as there is one.
  const wanted = (runningEffectOf(snapshot.state, call.id) ?? call.approval ?? listed)?.contract;
  if (wanted && wanted !== tool?.listing.contract && (await store.catalog.isServed(call.pool, wanted))) return LATER;
  const isBroken = tools.isBroken(name);
  if (isBroken || call.phase === "stalled") {
    const hasChanged = isBroken !== (call.phase === "stalled");
    if (hasChanged) await store.tasks.execute(job.taskId, { type: isBroken ? "stall" : "unstall", ...owed }, snapshot);
    return undefined;
  }
  const refusal = tool
    ? refusalBySwitch(catalog, name, tool)
    : failure("unknown_tool", `The tool ${call.tool} is not loaded in the pool ${call.pool}, so it was not run.`);
  if (!refusal) return tool && { snapshot, call, tool };
  await store.tasks.execute(job.taskId, { type: "refuseCall", ...owed, failure: refusal }, snapshot);
  return undefined;
}

/** A tool that is switched off runs for nobody, so it cannot look up another tool's facts either. */
function refusalBySwitch({ tools }: ToolCatalog, name: string, { facts }: ServedTool): Failure | undefined {
  if (tools.get(name)?.enabled === false)
    return failure("denied", `The tool ${name} is switched off, so it was not run.`);
  if (!facts || tools.get(facts.tool)?.enabled !== false) return undefined;
  const cause = `${name} takes its facts from ${facts.tool}, which is switched off`;
  return failure("policy_error", `Nothing was run, because ${cause}. An operator can switch it on again.`);
}

function toolFor(tools: ToolWorker["tools"], state: TaskState, call: Call, name: string): ServedTool | undefined {
  const undoes = undoingBy(state, call);
  if (!undoes) return tools.tool(name);
  return undoes.byHand
    ? keyFreeingToolFor(undoes, state, tools.tool(undoes.tool))
    : undoToolFor(undoes, tools.tool(name));
}

/** 2. Has the tool read the arguments and look up its facts, and commits the judgement. The core decides what follows. */
async function attemptCall(attempt: Attempt): Promise<typeof LATER | undefined> {
  const { worker, snapshot, call, tool, handle, callbackSecret } = attempt;
  const { state } = snapshot;
  const { clock, leaseMs } = worker.store;
  const owed = { toolCallId: call.id, seq: call.seq };
  using _time = watchTime(worker.store, snapshot);
  const commit = (command: Command): Promise<typeof LATER | undefined> => commitAndPerform(attempt, command);
  const { contract, timeoutMs, codeHash } = tool.listing;
  const { keyTtlMs, isReconcilable: reconcilable } = tool;
  const terms: ClaimTerms = {
    token: mintToken(),
    worker: worker.id,
    timeoutMs,
    leaseMs,
    codeHash,
    keyTtlMs,
    reconcilable,
  };

  const copied = tool.listing.effect === "read" ? undefined : await refusalOfCopiedMask(worker.store, state, call);
  if (copied) return await commit({ type: "refuseCall", ...owed, failure: copied });
  // This can take long, so it comes before the facts are looked up.
  if ((await learnFormerKeys(attempt)) === LATER) return LATER;

  const startedAt = clock.now();
  const prepared = await handle.prepare(call.args, {
    ...contextOf(state, call.id),
    ...fixedOf(state, call, contract),
  });
  if ("lost" in prepared) return await commit({ type: "loseRunner", ...owed, reason: prepared.lost });
  if ("isError" in prepared) return await commit({ type: "refuseCall", ...owed, failure: prepared });

  const judgement = await judgementOf(worker.tools, {
    subject: subjectOf(asSeenFor(state, call.id)),
    originalNeeds: undoingBy(state, call)?.needs,
    now: timeOf(snapshot),
    call,
    listing: tool.listing,
    prepared,
    lookupTimes: lookupTimesIn(prepared.facts, startedAt, clock.now()),
    findProvenance: () => worker.store.provenance.of(snapshot, call, prepared.args),
  });
  if ("isError" in judgement) return await commit({ type: "refuseCall", ...owed, failure: judgement });
  const lock = callbackSecret && { callbackLock: callbackLockOf(callbackSecret) };
  const read = readAtOnce(state, call, { judgement, ...lock });
  if (read?.type === "read") return await runRead(attempt, read);
  const briefing = owesBriefing(attempt) && { briefing: "owed" as const };
  // Only the core knows whether an allowed call looks like a repeat, and so needs its origins for a reviewer after all.
  const provenance = !judgement.trust && { provenance: "owed" as const };
  const judged = briefing ? await withLaterTools(attempt, judgement) : judgement;
  return await commit({ type: "judge", ...owed, judgement: judged, terms, ...lock, ...briefing, ...provenance });
}

async function commitAndPerform(before: Attempt, command: Command): Promise<typeof LATER | undefined> {
  const { worker, snapshot } = before;
  const executed = await (command.type === "judge"
    ? commitBehindFences(before, command)
    : worker.store.tasks.execute(snapshot.state.id, command, snapshot));
  if (executed === LATER) return LATER;
  if (!executed?.work) return undefined;
  const { work } = executed;
  const attempt = { ...before, snapshot: executed };
  if (work.type === "read") await runRead(attempt, work);
  else if (work.type === "effect") await runEffect(attempt, work);
  else if (command.type === "judge") return await commitAndPerform(attempt, await readyForReview(attempt, command));
  return undefined;
}

/** The arguments and facts that must stay the same when the tool prepares this call again. */
function fixedOf(state: TaskState, { id, approval }: Call, contract: string): Partial<CallContext> {
  // Another try of an idempotent effect keeps its facts. Fresh ones may have been changed by the first try.
  const tried = runningEffectOf(state, id);
  if (tried) return { approvedArgs: effectiveArgsOf(tried), facts: tried.facts, sealedFacts: tried.sealedFacts };
  // A default that the schema computes must keep the value that people were shown.
  return approval?.contract === contract && !approval.beforeEdit ? { approvedArgs: effectiveArgsOf(approval) } : {};
}

/** 4a. If the verdict was to ask, the approval service parks the call. Once approved, it starts again at 1. */
export async function handlePark({ tasks }: Store, job: TakenJob): Promise<void> {
  await tasks.execute(job.taskId, { type: "park", toolCallId: job.subject, seq: job.seq }, job.snapshot);
}

/** 4b. A read needs no claim, so its verdict is stored with its result. For any other call, see effect.ts. */
async function runRead(
  { worker, snapshot, tool, handle, callbackSecret }: Attempt,
  { call, judgement, approvedBy }: Work & { type: "read" },
): Promise<undefined> {
  const { state } = snapshot;
  const { tasks, clock } = worker.store;
  using halt = worker.halts.watch(state.id);
  const { facts, sealedFacts } = judgement;
  const run = { toolCallId: call.id, args: call.args, ...readAs(judgement), facts, sealedFacts, approvedBy };
  const callback = await callbackOf(worker, judgement.callbackMs ? call.callback : undefined, callbackSecret);
  const context = { ...contextOfExecute(state, run), ...callback.context };
  const startedAt = clock.elapsed();
  const ran = await handle.execute(call.args, context, tool.listing.timeoutMs, halt.signal);
  const report = { toolCallId: call.id, seq: call.seq, judgement, durationMs: Math.round(clock.elapsed() - startedAt) };
  await withImages(worker.store, state, ran, (outcome) =>
    tasks.execute(state.id, { type: "reportRead", ...report, outcome: callback.masked(outcome) }, snapshot),
  );
}
