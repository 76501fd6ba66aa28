import type { Transition } from "@rienda/core";
import type { Commit, ModelRequest } from "@rienda/engine/ports";
import type { Json } from "@rienda/protocol";
import type { ErasureResult } from "@rienda/protocol/api";
import type { ErasureOrder } from "@rienda/records/erasures";
import type { Start } from "../outside.ts";
import type { Args } from "../scenario.ts";

/** What a voter had on the screen, or typed. */
export interface Sighting {
  args: Args;
  facts: Json;
}

interface Prompted {
  taskId: string;
  prompt: ModelRequest["prompt"];
  /** When the turn's job was taken. */
  takenAt: number;
  /** The text that the model will answer with. No other reply has it. */
  reply: string;
}

/** Watches one run for one promise, and throws when that is broken. */
export interface Oracle {
  /** The store has just taken this commit. `changes` is empty if it had no events, or had been taken before. */
  onCommit?(commit: Commit, changes: Transition[]): void | Promise<void>;
  /** A tool is about to run. */
  onStart?(start: Start): void;
  onPrompt?(prompted: Prompted): void;
  onDelete?(taskId: string): void;
  /** An erasure of this tree has been answered. */
  onErased?(erasure: { rootId: string; order: ErasureOrder; askedAt: number; result: ErasureResult }): Promise<void>;
  /** The faults have stopped, and nothing more happens until a person acts. */
  atRest?(): void;
  /** The faults have stopped, and nothing more happens. */
  atEnd?(): void | Promise<void>;
}

export function must(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}
