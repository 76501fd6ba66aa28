import type { JsonObject } from "@rienda/protocol";
import { digest } from "@rienda/protocol";
import type { TaskState } from "./task/state.ts";

/** Memory belongs to an owner, an agent and a scope. A `null` scope is that owner as a whole. */
export interface NoteHome {
  owner: string;
  agent: string;
  memoryScope: string | null;
}

export interface Note extends NoteHome {
  format: number;
  id: string;
  text: string;
  /** Its provenance: the call that wrote it. */
  taskId: string;
  toolCallId: string;
  /** That task's. A note outlives its task, and an erasure must still find it. Notes of formats 1 and 2 lack it. */
  metadata?: JsonObject;
  createdAt: number;
}

export function noteHome({ owner, agent, memoryScope, threadId }: TaskState): NoteHome {
  return { owner, agent: agent?.name ?? "", memoryScope: memoryScope ?? threadId };
}

export function memorySpace({ owner, agent, memoryScope }: NoteHome): string {
  return digest([owner, agent, memoryScope]);
}
