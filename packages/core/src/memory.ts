import type { JsonObject } from "@rienda/protocol";
import { digest } from "@rienda/protocol";
import type { Subject } from "./call/subject.ts";

/** A note belongs to an owner, an agent and a scope. The `null` scope covers all of the owner's tasks. */
export interface Note extends Pick<Subject, "owner" | "memoryScope"> {
  agent: string;
  format: number;
  id: string;
  text: string;
  /** The task and the call that wrote the note. */
  taskId: string;
  toolCallId: string;
  /** The task's metadata, so that an erasure finds a note that outlived its task. Formats 1 and 2 lack it. */
  metadata?: JsonObject;
  /** A note of format 1 or 2 lacks it if its task was gone by the upgrade. A thread and a scope with its id both see it. */
  isScopeOfThread?: boolean;
  createdAt: number;
}

/** Names the notes that one subject reads and writes. */
export function memorySpace({ owner, agent, memoryScope }: Pick<Subject, "owner" | "agent" | "memoryScope">): string {
  return digest([owner, agent, memoryScope]);
}

/** Whether a note in the subject's space is the subject's own. */
export function isOwnNote({ isScopeOfThread }: Subject, note: Note): boolean {
  return (note.isScopeOfThread ?? isScopeOfThread) === isScopeOfThread;
}
