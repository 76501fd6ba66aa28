import { getHeapStatistics } from "node:v8";
import { evolve, journalUpgrader, memoised, type TaskState } from "@rienda/core";
import type { TaskEvent } from "@rienda/protocol";
import type { TaskPort } from "../ports/tasks.ts";
import { Folds } from "./folds.ts";

// Each commit stores its task's state. With a thousand open calls, that would write all of them for a change to one.
// So a wide state is stored as an outline, without its lists, and each process folds those from the journal once.

const WIDE_BYTES = 32 * 1024;

/** A few large calls are no reason for an outline, because they are not written often. */
const FEW_ITEMS = 2;

export const sizeOfItem = memoised((item: object): number => JSON.stringify(item).length);

function itemsOf({ calls, effects, backlog }: TaskState): object[] {
  return [...calls, ...effects, ...backlog];
}

/** The calls of one step tend to be alike, and to weigh them all would cost as much as to store them. So three stand for all. */
export function estimatedSizeOf(state: TaskState): number {
  const items = itemsOf(state);
  const samples = [0, items.length >> 1, items.length - 1].flatMap((at) => items[at] ?? []);
  return items.length * Math.max(0, ...samples.map(sizeOfItem));
}

interface Folded {
  state: TaskState | undefined;
  upgrade(event: TaskEvent): TaskEvent;
}

export class Outlines {
  readonly #folds: Folds<Folded>;
  readonly #wideBytes: number;

  constructor(journals: Pick<TaskPort, "journal">, wideBytes = WIDE_BYTES) {
    this.#wideBytes = wideBytes;
    this.#folds = new Folds<Folded>(journals, {
      start: () => ({ state: undefined, upgrade: journalUpgrader() }),
      extend: ({ state, upgrade }, events) => ({ state: events.map(upgrade).reduce(evolve, state), upgrade }),
      maxBytes: Math.floor(getHeapStatistics().heap_size_limit / 4),
      sizeOf: ({ value: { state } }) => (state ? estimatedSizeOf(state) : 0),
    });
  }

  /** What to store of a state. */
  storedAs(state: TaskState): TaskState {
    const items = itemsOf(state);
    let bytes = 0;
    const isPastWide = (item: object): boolean => {
      bytes += sizeOfItem(item);
      return bytes > this.#wideBytes;
    };
    if (items.length <= FEW_ITEMS || !items.some(isPastWide)) return state;
    const { marks: _marks, ...rest } = state;
    return { ...rest, calls: [], effects: [], backlog: [], rejected: [], isOutline: true };
  }

  /** Saves this process reading back the events that it has just committed. */
  noteCommitted(state: TaskState, isOutline: boolean): void {
    const { id, seq, head } = state;
    if (isOutline) this.#folds.keep(id, { value: { state, upgrade: journalUpgrader() }, seq, head, bytes: 0 });
    else this.#folds.forget(id);
  }

  /** The whole of a stored state, or a later one. `undefined` if the task has been deleted since it was read. */
  async filledIn(stored: TaskState): Promise<TaskState | undefined> {
    if (!stored.isOutline) {
      this.#folds.forget(stored.id);
      return stored;
    }
    const { state } = (await this.#folds.through(stored.id, stored)).value;
    // The journal of an older format lacks what an upgrade has since worked out and put in the stored state.
    return state && stored.stem ? { ...state, stem: stored.stem, memoryScope: stored.memoryScope } : state;
  }
}
