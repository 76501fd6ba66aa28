import { type Call, Sources, sourcesAbove } from "@rienda/core";
import type { Json, Origins } from "@rienda/protocol";
import { LRUCache } from "lru-cache";
import type { Snapshot } from "../snapshot.ts";
import type { Tasks } from "../tasks.ts";

const CACHED_JOURNAL_BYTES = 8 * 1024 * 1024;

interface Entry {
  sources: Sources;
  bytes: number;
  /** What was read in an earlier era may be gone from the journal. */
  era: number;
}

/** Tells where a call's values came from. Each call reads only the events since the last, so a task's cost stays linear. */
export class OriginFinder {
  readonly #tasks: Tasks;
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: CACHED_JOURNAL_BYTES,
    // The longest task is the one that can least afford to be read again from its start.
    sizeCalculation: ({ bytes }) => Math.min(bytes + 1, CACHED_JOURNAL_BYTES / 2),
  });

  constructor(tasks: Tasks) {
    this.#tasks = tasks;
  }

  async of({ state, era }: Snapshot, call: Call, args: Json): Promise<Origins> {
    const cached = this.#entries.get(state.id);
    const entry = cached?.era === era ? cached : await this.#start(state, era);
    this.#entries.set(state.id, entry);
    const { sources } = entry;
    if (sources.seq < state.seq) {
      const { events, bytes } = await this.#tasks.journal(state.id, sources.seq, state.seq - sources.seq);
      sources.extend(events);
      this.#entries.set(state.id, { ...entry, bytes: entry.bytes + bytes });
    }
    const edited = call.approval?.edited;
    return sources.originsOf(args, edited && { was: edited.proposedArgs, now: call.args });
  }

  async #start({ id, stem }: Snapshot["state"], era: number): Promise<Entry> {
    let bytes = 0;
    const first = stem ? (await this.#tasks.journal(id, 0, 1)).events : [];
    const above = await sourcesAbove(first, async (taskId) => {
      const read = await this.#tasks.journal(taskId);
      bytes += read.bytes;
      return read.events;
    });
    return { sources: new Sources(above), bytes, era };
  }
}
