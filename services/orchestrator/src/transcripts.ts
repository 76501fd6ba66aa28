import { Transcript } from "@rienda/core";
import { LRUCache } from "lru-cache";
import type { TurnStore } from "./ports.ts";

const CACHED_JOURNAL_BYTES = 16 * 1024 * 1024;
/** Past this, a thread's older tasks are not read. */
const MAX_THREAD_BYTES = 4 * 1024 * 1024;
const READ_AT_ONCE = 10;

interface Entry {
  transcript: Transcript;
  history?: Transcript[] | undefined;
  bytes: number;
}

/** Conversations, folded from their journals. The cache only saves reads: a fresh process reaches the same result. */
export class Transcripts {
  readonly #tasks: TurnStore["tasks"];
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: CACHED_JOURNAL_BYTES,
    sizeCalculation: ({ bytes }) => bytes + 1,
  });

  constructor(tasks: TurnStore["tasks"]) {
    this.#tasks = tasks;
  }

  /** A task's own, at least up to `seq` if its journal is that long, and those of its thread's earlier tasks. */
  async of(taskId: string, seq: number): Promise<{ transcript: Transcript; history: Transcript[] }> {
    let { transcript, history, bytes } = this.#entries.get(taskId) ?? { transcript: new Transcript(), bytes: 0 };
    if (transcript.seq < seq) {
      const tail = await this.#tasks.journal(taskId, transcript.seq, seq - transcript.seq);
      transcript.extend(tail.events);
      const thread = !history && transcript.earlier ? await this.#readThread(transcript.earlier) : undefined;
      history ??= thread?.history;
      this.#entries.set(taskId, { transcript, history, bytes: bytes + tail.bytes + (thread?.bytes ?? 0) });
    }
    return { transcript, history: history ?? [] };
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
      // Retention may have deleted one.
      const kept = journals.filter(({ events }) => events.length > 0);
      history.unshift(...kept.map(({ events }) => new Transcript().extend(events)));
      bytes += kept.reduce((sum, journal) => sum + journal.bytes, 0);
    }
    return { history, bytes };
  }
}
