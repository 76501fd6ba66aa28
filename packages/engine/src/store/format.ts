import {
  ANY_SOURCE,
  type ApprovalRecord,
  approvalsIn,
  type EffectRecord,
  FORMAT,
  inheritedScope,
  type OfTask,
  replay,
  stemmingFrom,
  subjectOf,
  type TaskState,
  type Transition,
  withOwnStem,
} from "@rienda/core";
import { type Evidence, RiendaError, type TaskEvent, type TaskSpec } from "@rienda/protocol";
import type { DocumentPort } from "../ports/documents.ts";
import type { RecordPort } from "../ports/records.ts";
import type { TaskPort } from "../ports/tasks.ts";

// Every stored record passes through here on its way to the rules, which know only today's format.

type Journals = Pick<TaskPort, "journal">;

export function refuseNewer<Stored extends { format: number }>(record: Stored, what: string): Stored {
  if (record.format <= FORMAT) return record;
  throw new RiendaError(
    "newer_format",
    `${what} is stored in format ${record.format}, and this release of Rienda reads up to format ${FORMAT}. It was left untouched.`,
    "Upgrade Rienda to the release that wrote it.",
  );
}

/** Reads a document that carries a format version. */
export function decode<Stored>(text: string, what: string): Stored {
  return refuseNewer(JSON.parse(text) as Stored & { format: number }, what);
}

/** A state is the fold of its journal, so an older one is simply folded again. */
export async function currentState(tasks: Journals, state: TaskState): Promise<TaskState | undefined> {
  if (refuseNewer(state, `Task ${state.id}`).format === FORMAT) return state;
  // A task that has ended needs no other field that newer formats add, so its journal is not replayed.
  const hasEnded = state.status === "succeeded" || state.status === "cancelled";
  // Those formats dropped an effect with a conflict from the state, which now has to hold it until it is settled.
  const hadConflict = state.warnings.some(({ code }) => code === "effect_conflict");
  const current =
    hasEnded && !hadConflict && state.calls.length + state.effects.length === 0
      ? { ...state, format: FORMAT, copiedFrom: [ANY_SOURCE] }
      : replay((await tasks.journal(state.id, 0, state.seq)).events).at(-1)?.after;
  if (!current || (current.agent && !current.heritage)) return current;
  const spec = await specWithStem(tasks, state.id);
  return spec?.stem ? { ...current, stem: spec.stem, ...inheritedScope(subjectOf(spec)) } : current;
}

/** Formats 1 and 2 stored no `stem`. It is worked out from the tasks above this one, as far as those are still stored. */
async function specWithStem(tasks: Journals, taskId: string): Promise<TaskSpec | undefined> {
  const [first] = (await tasks.journal(taskId, 0, 1)).events;
  if (first?.type !== "task.created") return undefined;
  const spec = withOwnStem(first.data);
  const aboveId = first.data.stem ? undefined : (spec.parentId ?? spec.stem?.rootId);
  const stored = aboveId && (await specWithStem(tasks, aboveId));
  if (!stored) return spec;
  const above = subjectOf(stored);
  const { stem } = stemmingFrom(above, spec.agent?.name);
  return { ...spec, stem, ...(spec.agent ? inheritedScope(above) : { memoryScope: null }) };
}

/** Gives the record of an approval, a question or an effect the `stem` of its task, if its format stored none. */
export async function withStem<Stored extends OfTask & { id: string; format: number }>(
  tasks: Journals,
  record: Stored,
): Promise<Stored> {
  // Format 1 had neither sub-agents nor undos, and an erased record belongs to nobody.
  if (refuseNewer(record, record.id).format !== 2 || record.stem || "erased" in record) return record;
  const { stem } = (await specWithStem(tasks, record.taskId)) ?? {};
  return stem ? { ...record, stem, agent: stem.agents.at(-1) ?? null } : record;
}

/** The same approvals of one task, in today's format. */
export async function currentApprovals(tasks: Journals, approvals: ApprovalRecord[]): Promise<ApprovalRecord[]> {
  // Only format 1's records lack anything.
  const old = approvals.filter((approval) => refuseNewer(approval, approval.id).format < 2);
  if (!old[0]) return approvals;
  const replayed = approvalsIn(replay((await tasks.journal(old[0].taskId, 0)).events));
  return approvals.flatMap((approval) => replayed.find(({ id }) => id === approval.id) ?? []);
}

/** Adds the task's metadata to an effect that was stored without it. An effect that outlives its task has it. */
export async function withMetadata(records: RecordPort, effect: EffectRecord): Promise<EffectRecord> {
  if (refuseNewer(effect, effect.id).metadata !== undefined) return effect;
  return { ...effect, metadata: (await records.get("tasks", effect.taskId))?.metadata ?? {} };
}

/** Whether the effect was stored without the evidence that its task's journal may still hold. */
export function lacksEvidence({ votes, erased }: EffectRecord): boolean {
  return votes === undefined && !erased;
}

/** The same effects of one task, in today's format. */
export async function currentEffects(
  { tasks, records }: { tasks: Journals; records: RecordPort },
  stored: EffectRecord[],
): Promise<EffectRecord[]> {
  const effects = await Promise.all(stored.map((effect) => withMetadata(records, effect)));
  const old = effects.find(lacksEvidence);
  if (!old) return effects;
  const evidence = evidenceIn((await tasks.journal(old.taskId, 0)).events);
  return effects.map((effect) => (lacksEvidence(effect) ? { ...effect, ...evidence.get(effect.id) } : effect));
}

/** By the effect's id. A damaged journal gives none, so that it stops neither an upgrade nor a reading of the ledger. */
function evidenceIn(journal: TaskEvent[]): Map<string, Evidence> {
  let changes: Transition[];
  try {
    changes = replay(journal);
  } catch {
    return new Map();
  }
  const evidence = new Map<string, Evidence>();
  for (const { effect } of changes) {
    // A conflict of an older format brings its effect back from a copy that has no evidence.
    if (!effect?.votes || effect.policyVersion === undefined) continue;
    const { idempotencyKey = null, policyVersion, agentVersion = null, votes, effectiveArgs } = effect;
    // Format 1 did not store `effectiveArgs`. An effect that gained them after it joined the log would look rewritten.
    const read = effectiveArgs !== undefined && { effectiveArgs };
    evidence.set(effect.id, { idempotencyKey, policyVersion, agentVersion, votes, ...read });
  }
  return evidence;
}

/** The format that the store is marked with, or 0. Throws if it is that of a newer release. */
export async function checkFormat(documents: DocumentPort): Promise<number> {
  const format = Number((await documents.get("format", "")) ?? 0);
  return refuseNewer({ format }, "The data in this store").format;
}
