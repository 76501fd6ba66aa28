import { conflictOf, FORMAT, isFinal, memorySpace, threadOf } from "@rienda/core";
import { type Collection, ID_PREFIX, type Listed, type Scan } from "../ports/records.ts";
import { periodsOf } from "./decided.ts";

type Facets = Record<string, string | null>;

/** The values by which a record can be listed. */
const FACETS: { [C in Collection]: (record: Listed[C]) => Facets } = {
  tasks: (task) => ({
    thread: threadOf(task),
    threadId: task.threadId,
    rootId: task.stem?.rootId ?? null,
    status: task.status,
    owner: task.owner,
    unfinishedOfTrigger: task.owner.startsWith("trigger:") && !isFinal(task) ? task.owner : null,
    agent: task.agent?.name ?? null,
  }),
  approvals: (approval) => ({ status: approval.status, tool: approval.tool, ...periodsOf(approval) }),
  effects: (effect) => ({
    status: effect.status,
    tool: effect.tool,
    conflict: conflictOf(effect) ? "open" : null,
    ...periodsOf(effect),
  }),
  questions: (question) => ({ status: question.status, ...periodsOf(question) }),
  deliveries: ({ taskId, status }) => ({ taskId, status }),
  notes: (note) => ({ space: memorySpace(note), memoryScope: note.memoryScope, owner: note.owner, agent: note.agent }),
};

export function facetsOf<C extends Collection>(collection: C, record: Listed[C]): Facets {
  return FACETS[collection](record);
}

/** Cursors sort as their records were created, so later writes cannot shift a page. */
export function cursorOf({ createdAt, id }: { createdAt: number; id: string }): string {
  return `${createdAt.toString(36).padStart(9, "0")}.${id}`;
}

/**
 * Whether an index's entry is the one that a commit wrote for this record. A forged entry would otherwise list an effect
 * twice, or list something that `rienda ledger verify` never reads.
 */
export function isOwnCursor(
  collection: Collection,
  record: { createdAt: number; id: string },
  cursor: string,
): boolean {
  return collection !== "effects" || (record.id.startsWith(ID_PREFIX.effects) && cursorOf(record) === cursor);
}

/** The effect that a stored text holds, as its indexes must have it. Throws if the text is not that effect. */
export function indexedEffect(id: string, text: string): Listed["effects"] {
  const effect = JSON.parse(text) as Listed["effects"];
  if (effect.id !== id) throw new Error(`The record of ${id} has another id.`);
  // Formats 1 and 2 did not index conflicts, and the upgrade leaves an effect alone if its task is gone.
  return effect.format < FORMAT && effect.votes === undefined ? { ...effect, conflicts: [] } : effect;
}

/** The cursors between which a scan's records lie, neither one included. */
export function boundsOf({ since, until, order, after }: Scan): { above?: string; below?: string } {
  const at = (time: number | undefined): string | undefined =>
    time === undefined ? undefined : cursorOf({ createdAt: Math.max(0, time), id: "" });
  const known = (...bounds: (string | undefined)[]): string[] => bounds.filter((bound) => bound !== undefined).sort();
  return {
    above: known(at(since), order === "oldest" ? after : undefined).at(-1),
    below: known(at(until), order === "newest" ? after : undefined).at(0),
  };
}

/** Scans records that are all in memory. */
export function scanAmong<Item extends { createdAt: number; id: string }>(
  all: Item[],
  scan: Scan,
): { records: Item[]; next: string | null } {
  const { above, below } = boundsOf(scan);
  const within = all
    .map((record) => ({ record, cursor: cursorOf(record) }))
    .filter(({ cursor }) => (above === undefined || cursor > above) && (below === undefined || cursor < below))
    .sort((a, b) => (a.cursor < b.cursor === (scan.order === "oldest") ? -1 : 1));
  const page = within.slice(0, scan.count);
  return {
    records: page.map(({ record }) => record),
    next: within.length > page.length ? (page.at(-1)?.cursor ?? null) : null,
  };
}
