import { type Finding, isImported, type ToolListing } from "@rienda/protocol";
import { matchesAny } from "../glob.ts";
import { scopeOf } from "./ledger.ts";

// Renaming a tool gives its keys a new scope, in which none is taken. Nothing shows which tool took over from one that
// is gone: its arguments may have changed too, or a rollback may have brought an older tool back. So a call asks before
// it uses a key of any tool that is gone.

/** A tool that has had keys. An imported tool has no `file` of its own. */
export interface SeenTool {
  name: string;
  keyScope?: string | undefined;
  file?: string;
}

export function scopeOfTool({ name: tool, keyScope }: SeenTool): string {
  return scopeOf({ tool, keyScope });
}

export function seenToolsIn(tools: ToolListing[]): SeenTool[] {
  return tools
    .filter(({ effect, isKeyless }) => effect !== "read" && !isKeyless)
    .map(({ name, keyScope, kind, file }) => ({ name, keyScope, ...(!isImported(kind) && { file }) }));
}

/** The tools that fail to load, and so are not gone. `broken` has names and globs. */
export function unloadedAmong(seen: SeenTool[], tools: ToolListing[], errors: Finding[], broken: string[]): SeenTool[] {
  const isBroken = ({ name, file }: SeenTool): boolean =>
    file === undefined ? matchesAny(broken, name) : errors.some((error) => error.file === file);
  return seen.filter((one) => isBroken(one) && !tools.some(({ name }) => name === one.name));
}
