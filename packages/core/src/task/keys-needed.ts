import { familyKeysOf } from "./children.ts";
import type { Command } from "./commands.ts";
import { needsMark, sharedMarksKey } from "./repeats.ts";
import { keysOfSpellings } from "./spellings.ts";
import { findCall, type TaskState } from "./state.ts";
import { keyFreeingOf } from "./undo.ts";

/** Every key that must be read before deciding these commands, and checked when committing them. */
export function keysNeeded(state: TaskState | undefined, commands: readonly Command[]): Set<string> {
  const task = state ?? commands.find((command) => command.type === "create")?.spec;
  const keys = new Set(task && familyKeysOf(task));
  const add = (tool: string | undefined, key: string | null | undefined): void => {
    if (tool === undefined || typeof key !== "string") return;
    for (const needed of keysOfSpellings({ tool, key })) keys.add(needed);
  };
  const marksKey = state && sharedMarksKey(state);
  if (marksKey && reliesOnMarks(state, commands)) keys.add(marksKey);
  if (state?.undoes?.releaseKey) add(state.undoes.tool, state.undoes.key);
  for (const call of state?.calls ?? []) add(call.tool, call.judgement?.key);
  for (const effect of state?.effects ?? []) add(effect.tool, effect.key);
  for (const command of commands) {
    if (command.type === "create" && command.frees) {
      const { effectId: id, tool } = command.frees;
      for (const keyed of [command.frees, keyFreeingOf({ id, tool })]) add(keyed.tool, keyed.key);
    }
    if (command.type === "judge" && state) add(findCall(state, command.toolCallId)?.tool, command.judgement.key);
  }
  return keys;
}

function reliesOnMarks({ effects }: TaskState, commands: readonly Command[]): boolean {
  const isMarked = (command: Command): boolean =>
    command.type === "judge" && needsMark(command.judgement.effect, command.judgement.key);
  return effects.some((effect) => needsMark(effect.class, effect.key)) || commands.some(isMarked);
}
