import { getHeapStatistics } from "node:v8";
import { evolve, inheritedScope, journalUpgrader, memoised, subjectOf, type TaskState } from "@rienda/core";
import type { TaskEvent } from "@rienda/protocol";
import type { TaskPort } from "../ports/tasks.ts";
import { Folds } from "./folds.ts";

// Each commit stores its task's state. With a thousand open calls, a change to one would write all of them. So a state
// above this size is stored as an outline, without its lists, and each process folds those from the journal once.

const WIDE_BYTES = 32 * 1024;

/** A state with this few items is stored whole however large they are, because it is not written often. */
const FEW_ITEMS = 2;

export const sizeOfItem = memoised((item: object): number => JSON.stringify(item).length);

function itemsOf({ calls, effects, backlog }: TaskState): object[] {
  return [...calls, ...effects, ...backlog];
}

/** Measures only three items. A step's calls tend to be alike, and measuring all costs as much as storing them. */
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

  /** The state itself, or its outline if it is too large. */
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

  /** Caches the state that was just committed, so that this process need not read its own events back. */
  noteCommitted(state: TaskState, isOutline: boolean): void {
    const { id, seq, head } = state;
    if (isOutline) this.#folds.keep(id, { value: { state, upgrade: journalUpgrader() }, seq, head, bytes: 0 });
    else this.#folds.forget(id);
  }

  /** The full state for a stored one, possibly newer. `undefined` if the task has been deleted since the read. */
  async filledIn(stored: TaskState): Promise<TaskState | undefined> {
    if (!stored.isOutline) {
      this.#folds.forget(stored.id);
      return stored;
    }
    const { state } = (await this.#folds.through(stored.id, stored)).value;
    // A journal of an older format lacks the `stem` and the memory scope that an upgrade put in the stored state.
    return state && stored.stem ? { ...state, stem: stored.stem, ...inheritedScope(subjectOf(stored)) } : state;
  }
}
