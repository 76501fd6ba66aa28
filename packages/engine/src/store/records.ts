import { isOwnNote, memorySpace, type Note, subjectOf, type TaskState, taskIdOf } from "@rienda/core";
import type { Json } from "@rienda/protocol";
import type { Adapter } from "../ports/adapter.ts";
import { type Collection, ID_PREFIX, type Listed, type Scan, type Search, type TaskRecords } from "../ports/records.ts";
import { currentApprovals, currentEffects, currentState, refuseNewer, withStem } from "./format.ts";
import { cursorOf, facetsOf, scanAmong } from "./listing.ts";
import type { Outlines } from "./outlines.ts";
import { isFound, searchableOf } from "./search.ts";

export interface Page<Item> {
  data: Item[];
  nextCursor: string | null;
}

export interface Query<Item> extends Partial<Pick<Scan, "taskId" | "search" | "since" | "until" | "order">> {
  /** Values that a record must have, the most selective first. */
  where: Record<string, string | undefined>;
  /** The only records to look at, if the caller has already narrowed them down. */
  among?: Item[] | undefined;
  visible?: (item: Item) => boolean;
  limit: number;
  cursor?: string | undefined;
}

/** A filter that matches little ends its page here, with a cursor, instead of scanning everything. */
const MAX_SCANNED = 2000;
const SCANNED_AT_ONCE = 200;

/** Reads and lists what commits have written, in today's format. */
export class Records {
  readonly #adapter: Adapter;
  readonly #outlines: Outlines;

  constructor(adapter: Adapter, outlines: Outlines) {
    this.#outlines = outlines;
    this.#adapter = adapter;
  }

  async get<C extends Collection>(collection: C, id: string): Promise<Listed[C] | undefined> {
    const taskId = id.startsWith(ID_PREFIX[collection]) ? taskIdOf(id) : undefined;
    if (!taskId || (collection === "tasks" && id !== taskId)) return undefined;
    const stored = await this.#adapter.records.get(collection, id);
    return stored && this.#current(collection, stored);
  }

  /** The input is kept only in the journal, so that commits do not rewrite it. */
  async inputOf(taskId: string): Promise<Json> {
    const [first] = (await this.#adapter.tasks.journal(taskId, 0, 1)).events;
    return first?.type === "task.created" ? first.data.input : null;
  }

  async ofTask(taskId: string): Promise<TaskRecords> {
    const { tasks, records } = this.#adapter;
    const { approvals, questions, effects } = await records.ofTask(taskId);
    return {
      approvals: await Promise.all((await currentApprovals(tasks, approvals)).map((one) => withStem(tasks, one))),
      questions: await Promise.all(questions.map((question) => withStem(tasks, question))),
      effects: await Promise.all((await currentEffects(this.#adapter, effects)).map((one) => withStem(tasks, one))),
    };
  }

  /** The notes that a task may see, newest first. */
  async notesFor(state: TaskState, limit: number): Promise<Note[]> {
    const subject = subjectOf(state);
    const visible = (note: Note): boolean => isOwnNote(subject, note);
    return (await this.list("notes", { where: { space: memorySpace(subject) }, visible, limit })).data;
  }

  eraseNotes(notes: Note[]): Promise<void> {
    return this.#adapter.records.erase("notes", notes);
  }

  async list<C extends Collection>(collection: C, query: Query<Listed[C]>): Promise<Page<Listed[C]>> {
    const { limit, cursor, visible, among, order = "newest", ...rest } = query;
    const where = Object.entries(query.where).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const matching = async (stored: Listed[C]): Promise<Listed[C] | undefined> => {
      const record = await this.#current(collection, stored);
      if (!record || visible?.(record) === false) return undefined;
      const facets = facetsOf(collection, record);
      if (!where.every(([name, value]) => facets[name] === value)) return undefined;
      return !query.search || (await this.#isFound(collection, record, query.search)) ? record : undefined;
    };

    const data: Listed[C][] = [];
    let [after, count, scanned] = [cursor, limit + 1, 0];
    for (;;) {
      const scan = { ...rest, where, order, after, count };
      const { records, next } = among ? scanAmong(among, scan) : await this.#adapter.records.scan(collection, scan);
      const matches = await Promise.all(records.map(matching));
      for (const [index, stored] of records.entries()) {
        const match = matches[index];
        if (match && data.length === limit) return { data, nextCursor: after ?? null };
        if (match) data.push(match);
        after = cursorOf(stored);
      }
      scanned += count;
      // An adapter that returns fewer records than were asked for has reached its own scan limit.
      if (next === null || records.length < count || scanned >= MAX_SCANNED) return { data, nextCursor: next };
      [after, count] = [next, Math.max(count, SCANNED_AT_ONCE)];
    }
  }

  /** Yields every match, in pages of at most `limit`. The caller may delete the records that it is given. */
  async *pages<C extends Collection>(collection: C, query: Query<Listed[C]>): AsyncGenerator<Listed[C][]> {
    let { cursor } = query;
    do {
      const { data, nextCursor } = await this.list(collection, { ...query, cursor });
      if (data.length > 0) yield data;
      cursor = nextCursor ?? undefined;
    } while (cursor);
  }

  /** A task's input costs a read, so it is fetched only if the terms match and the text is not found elsewhere. */
  async #isFound<C extends Collection>(collection: C, record: Listed[C], search: Search): Promise<boolean> {
    const searchable = searchableOf(collection, record);
    if (isFound(searchable, search)) return true;
    if (collection !== "tasks" || !isFound(searchable, { terms: search.terms })) return false;
    return isFound(searchableOf(collection, record, await this.inputOf(record.id)), search);
  }

  async #current<C extends Collection>(collection: C, stored: Listed[C]): Promise<Listed[C] | undefined> {
    const { tasks } = this.#adapter;
    if (collection === "tasks") {
      const state = await currentState(tasks, stored as TaskState);
      return (state && (await this.#outlines.filledIn(state))) as Listed[C] | undefined;
    }
    if (collection === "notes" || collection === "deliveries") return refuseNewer(stored, stored.id);
    let record: Listed["approvals" | "questions" | "effects"] | undefined = stored as Listed["questions"];
    if (collection === "effects") [record] = await currentEffects(this.#adapter, [stored as Listed["effects"]]);
    if (collection === "approvals") [record] = await currentApprovals(tasks, [stored as Listed["approvals"]]);
    return (record && (await withStem(tasks, record))) as Listed[C] | undefined;
  }
}
