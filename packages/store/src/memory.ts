import { memorySpace, type Note, noteHome, type TaskState } from "@rienda/core";
import type { Redis } from "ioredis";
import { reindex } from "./indexes.ts";
import { keys } from "./keys.ts";
import type { Records } from "./records.ts";
import { type Write, writeAll } from "./scripts.ts";

export function saveNote(note: Note): Write[] {
  return [["SET", keys.note(note.id), JSON.stringify(note)], ...reindex("notes", undefined, note)];
}

export function eraseNote(note: Note): Write[] {
  return [["DEL", keys.note(note.id)], ...reindex("notes", note, undefined)];
}

/** Notes that outlive their task. A task writes them in its own commit; a person erases them here. */
export class Memory {
  readonly #redis: Redis;
  readonly #records: Records;

  constructor(redis: Redis, records: Records) {
    this.#redis = redis;
    this.#records = records;
  }

  /** The notes that a task may see, newest first. */
  async visibleTo(state: TaskState, limit: number): Promise<Note[]> {
    return (await this.#records.list("notes", { where: { space: memorySpace(noteHome(state)) }, limit })).data;
  }

  async erase(notes: Note[]): Promise<void> {
    await writeAll(this.#redis, notes.flatMap(eraseNote));
  }
}
