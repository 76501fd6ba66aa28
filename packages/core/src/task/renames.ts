import type { ToolListing } from "@rienda/protocol";
import { scopeOf } from "./ledger.ts";

// Renaming a tool gives its keys a new scope, in which none is taken. Nothing shows which tool took over from one that
// is gone: its arguments may have changed too, or a rollback may have brought an older tool back. So a call asks before
// it uses a key of any tool that is gone.

/** A scope that has had keys. `from` numbers the first listing of the project's tools that had it. */
export interface SeenTool {
  scope: string;
  from: number;
}

function scopeOfListing({ name: tool, keyScope }: ToolListing): string {
  return scopeOf({ tool, keyScope });
}

export function seenToolsIn(tools: ToolListing[], from: number): SeenTool[] {
  return tools.flatMap((tool) =>
    tool.effect === "read" || tool.isKeyless ? [] : { scope: scopeOfListing(tool), from },
  );
}

/** The first sighting of each scope. */
export function mergedSightings(sightings: SeenTool[]): SeenTool[] {
  return [...new Map(sightings.toSorted((a, b) => b.from - a.from).map((one) => [one.scope, one])).values()];
}

/**
 * The scopes of the gone tools that each tool may have replaced. Two tools that were added together are two actions, and
 * a tool that gives its own name as `keyScope` says that it replaces none.
 */
export function formerNamesAmong(seen: SeenTool[], tools: ToolListing[]): Map<string, string[]> {
  const inUse = new Set(tools.map(scopeOfListing));
  const gone = seen.filter(({ scope }) => !inUse.has(scope));
  const firstSeen = new Map(seen.map(({ scope, from }) => [scope, from]));
  return new Map(
    tools.map((tool) => {
      const from = tool.keyScope === tool.name ? undefined : firstSeen.get(scopeOfListing(tool));
      const others = from === undefined ? [] : gone.filter((other) => other.from !== from);
      return [tool.name, others.map(({ scope }) => scope)];
    }),
  );
}
