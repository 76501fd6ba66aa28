import { type Finding, isImported, type ToolListing } from "@rienda/protocol";
import { scopeOf } from "./ledger.ts";

// Renaming a tool gives its keys a new scope, in which none is taken. Nothing shows which tool took over from one that
// is gone: its arguments may have changed too, or a rollback may have brought an older tool back. So a call asks before
// it uses a key of any tool that is gone.

/** A scope that has had keys. An imported tool has no `file` of its own. */
export interface SeenTool {
  scope: string;
  file?: string;
}

function scopeOfListing({ name: tool, keyScope }: ToolListing): string {
  return scopeOf({ tool, keyScope });
}

export function seenToolsIn(tools: ToolListing[]): SeenTool[] {
  return tools
    .filter(({ effect, isKeyless }) => effect !== "read" && !isKeyless)
    .map((tool) => ({ scope: scopeOfListing(tool), ...(!isImported(tool.kind) && { file: tool.file }) }));
}

/** The scopes that no tool has any more. A tool whose file fails to load is not gone. */
export function goneScopesAmong(seen: SeenTool[], tools: ToolListing[], errors: Finding[]): string[] {
  const inUse = new Set(tools.map(scopeOfListing));
  const isBroken = ({ file }: SeenTool): boolean => errors.some((error) => error.file === file);
  return seen.filter((one) => !inUse.has(one.scope) && !isBroken(one)).map(({ scope }) => scope);
}
