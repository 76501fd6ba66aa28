import { digest, type ToolListing } from "@rienda/protocol";
import { scopeOf } from "./ledger.ts";

// Renaming a tool gives its keys a new scope, in which none is taken. So a tool that first appears after another with
// the same arguments has gone may be that tool, and a call of it asks before it uses one of that tool's keys.

/** A tool with effects. `from` and `to` number the first and the last listing of the project's tools that had it. */
export interface SeenTool {
  scope: string;
  /** The hash of its arguments' names. */
  args: string;
  from: number;
  to: number;
}

export function seenToolsIn(tools: ToolListing[], at: number): SeenTool[] {
  return tools.flatMap(({ name: tool, keyScope, effect, inputSchema }) => {
    const args = digest(Object.keys(Object(inputSchema.properties)).sort()).slice(0, 12);
    return effect === "read" ? [] : { scope: scopeOf({ tool, keyScope }), args, from: at, to: at };
  });
}

/** One entry for each scope, with the arguments that it had last. */
export function mergedSightings(sightings: SeenTool[]): SeenTool[] {
  const merged = new Map<string, SeenTool>();
  for (const one of sightings.toSorted((a, b) => a.to - b.to))
    merged.set(one.scope, { ...one, from: Math.min(one.from, merged.get(one.scope)?.from ?? one.from) });
  return [...merged.values()];
}

export function formerNamesAmong(seen: SeenTool[]): (scope: string) => string[] {
  const [byScope, byArgs] = [new Map(seen.map((one) => [one.scope, one])), Map.groupBy(seen, ({ args }) => args)];
  return (scope) => {
    const own = byScope.get(scope);
    return (own ? (byArgs.get(own.args) ?? []).filter(({ to }) => to < own.from) : []).map((former) => former.scope);
  };
}
