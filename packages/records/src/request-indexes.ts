import { type RequestIndex, requestEntryOf, type TaskState } from "@rienda/core";
import type { Store } from "@rienda/engine";
import { Folds } from "@rienda/engine/store/folds";
import type { TaskEvent } from "@rienda/protocol";

const MAX_BYTES = 32 * 1024 * 1024;
const BYTES_PER_ENTRY = 500;

/**
 * Says who may see each request of a task. A task can have a thousand large records, which a reviewer opens one by one.
 * So this follows the journal, and reads a record only after an event has changed it.
 */
export class RequestIndexes {
  readonly #records: Store["records"];
  readonly #folds: Folds<RequestIndex>;

  constructor({ adapter, records }: Store) {
    this.#records = records;
    this.#folds = new Folds<RequestIndex>(adapter.tasks, {
      start: () => ({ approvals: new Map(), questions: new Map(), imageCalls: new Map() }),
      extend: (index, events) => this.#extend(index, events),
      maxBytes: MAX_BYTES,
      sizeOf: ({ value }) => Object.values(value).reduce((count, { size }) => count + size, 1) * BYTES_PER_ENTRY,
    });
  }

  /** As of this state, or later. */
  async of(state: TaskState): Promise<RequestIndex> {
    return (await this.#folds.through(state.id, state)).value;
  }

  async #extend(index: RequestIndex, events: TaskEvent[]): Promise<RequestIndex> {
    const changed = new Map<string, "approvals" | "questions">();
    for (const { type, data } of events) {
      if ("approvalId" in data && data.approvalId) changed.set(data.approvalId, "approvals");
      if ("questionId" in data) changed.set(data.questionId, "questions");
      if (type === "images.returned") for (const { id } of data.images) index.imageCalls.set(id, data.toolCallId);
    }
    const reads = [...changed].map(async ([id, collection]) => {
      const record = await this.#records.get(collection, id);
      if (record) index[collection].set(id, requestEntryOf(record));
    });
    await Promise.all(reads);
    return index;
  }
}
