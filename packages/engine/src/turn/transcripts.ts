import { Transcript } from "@rienda/core";
import { LRUCache } from "lru-cache";
import type { Snapshot } from "../snapshot.ts";
import type { Tasks } from "../tasks.ts";

const CACHED_JOURNAL_BYTES = 16 * 1024 * 1024;
/** Past this, a thread's older tasks are not read. */
const MAX_THREAD_BYTES = 4 * 1024 * 1024;
const READ_AT_ONCE = 10;

interface Entry {
  transcript: Transcript;
  /** The hash of its last event. */
  head: string;
  bytes: number;
  /** The earlier tasks of its thread, as they were stored at this version. Every erasure makes a new version. */
  thread?: { history: Transcript[]; bytes: number; catalogVersion: string };
}

/** Conversations, folded from their journals. The cache only saves reads: a fresh process reaches the same result. */
export class Transcripts {
  readonly #tasks: Tasks;
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: CACHED_JOURNAL_BYTES,
    sizeCalculation: ({ bytes, thread }) => bytes + (thread?.bytes ?? 0) + 1,
  });

  constructor(tasks: Tasks) {
    this.#tasks = tasks;
  }

  /** A task's own, exactly as far as this state, and those of its thread's earlier tasks. */
  async of({ state, catalogVersion }: Snapshot): Promise<{ transcript: Transcript; history: Transcript[] }> {
    const { id, seq, head } = state;
    let entry = await this.readAhead(id, seq);
    if (entry.head !== head) {
      // After a failover the cache can hold events that the journal has lost, and the model must not be shown those.
      this.forget(id);
      entry = await this.readAhead(id, seq);
    }
    const { transcript } = entry;
    if (transcript.earlier && entry.thread?.catalogVersion !== catalogVersion) {
      const thread = { ...(await this.#readThread(transcript.earlier)), catalogVersion };
      // Another job may have folded more of the journal meanwhile, and its entry must not be replaced.
      if (this.#entries.peek(id) === entry) this.#entries.set(id, { ...entry, thread });
      return { transcript, history: thread.history };
    }
    return { transcript, history: entry.thread?.history ?? [] };
  }

  /** Folds the journal up to `seq`, if it is that long. */
  async readAhead(taskId: string, seq: number): Promise<Entry> {
    const cached: Entry = this.#entries.get(taskId) ?? { transcript: new Transcript(), head: "", bytes: 0 };
    const { transcript } = cached;
    const known = transcript.seq;
    if (known >= seq) return cached;
    // The last event that is known is read again, to see that the journal still goes on from it.
    const from = Math.max(0, known - 1);
    const { events, bytes } = await this.#tasks.journal(taskId, from, seq - from);
    if (transcript.seq !== known || (known > 0 && events[0]?.hash !== cached.head)) {
      this.forget(taskId);
      return this.readAhead(taskId, seq);
    }
    transcript.extend(events);
    const head = events.at(-1)?.hash ?? cached.head;
    const entry = { ...cached, head, bytes: cached.bytes + bytes };
    this.#entries.set(taskId, entry);
    return entry;
  }

  forget(taskId: string): void {
    this.#entries.delete(taskId);
  }

  async #readThread(taskIds: string[]): Promise<{ history: Transcript[]; bytes: number }> {
    const history: Transcript[] = [];
    let bytes = 0;
    for (let end = taskIds.length; end > 0 && bytes < MAX_THREAD_BYTES; end -= READ_AT_ONCE) {
      const batch = taskIds.slice(Math.max(0, end - READ_AT_ONCE), end);
      const journals = await Promise.all(batch.map((id) => this.#tasks.journal(id)));
      // Retention or an erasure may have deleted one.
      const kept = journals.filter(({ events }) => events.length > 0);
      history.unshift(...kept.map(({ events }) => new Transcript().extend(events)));
      bytes += kept.reduce((sum, journal) => sum + journal.bytes, 0);
    }
    return { history, bytes };
  }
}
