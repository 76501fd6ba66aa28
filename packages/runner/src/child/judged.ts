// A schema can give another value each time, as when it reads the clock, and not every such value can be pinned. A call
// that policy allows runs at once and in the same runner, so it gets the very arguments that were judged.
import type { Json } from "@rienda/protocol/json";
import { type Arguments, isSame } from "./arguments.ts";
import { encode } from "./encode.ts";

/** A call that has not run by then was denied or parked, and is prepared again if it ever runs. */
const KEPT_MS = 60_000;

const kept = new Map<string, { args: Arguments; timer: NodeJS.Timeout }>();

function take(toolCallId: string): Arguments | undefined {
  const { args, timer } = kept.get(toolCallId) ?? {};
  clearTimeout(timer);
  kept.delete(toolCallId);
  return args;
}

export function keepJudged(toolCallId: string, args: Arguments): void {
  take(toolCallId);
  kept.set(toolCallId, { args, timer: setTimeout(take, KEPT_MS, toolCallId).unref() });
}

/** Gives nothing if a hook has changed the arguments since. */
export function takeJudged(toolCallId: string, approved: Json | undefined): Arguments | undefined {
  const args = take(toolCallId);
  return args && isSame(encode(args.value), approved) ? args : undefined;
}
