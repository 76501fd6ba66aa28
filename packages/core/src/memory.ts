import type { JsonObject } from "@rienda/protocol";
import { digest } from "@rienda/protocol";
import type { Subject } from "./call/subject.ts";

/** A note belongs to an owner, an agent and a scope. A `null` scope is that owner as a whole. */
export interface Note extends Pick<Subject, "owner" | "memoryScope"> {
  agent: string;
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

/** Names the notes that one subject reads and writes. */
export function memorySpace({ owner, agent, memoryScope }: Pick<Subject, "owner" | "agent" | "memoryScope">): string {
  return digest([owner, agent, memoryScope]);
}
