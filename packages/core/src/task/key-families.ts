import { digest, type ToolListing } from "@rienda/protocol";
import { scopeOf } from "./ledger.ts";

// A key is stored under its scope, and stays there when its tool is given another. So a call also looks under every scope
// that its tool has had, or that a tool which shared a scope with it has had.

/** A tool's name, and a `keyScope` that it has had. */
export type ScopeUse = [tool: string, keyScope: string];

export interface KeyFamily {
  scopes: string[];
  /** The tools that have another scope now, with that scope. The keys that they hold there are no longer shared. */
  parted: ScopeUse[];
  /** The scopes of tools that are gone, and took the same arguments. This tool may be one of them under a new name. */
  formerNames?: string[];
}

/** A tool that has been listed at some time: its scope, and the hash of its input's schema. */
export type SeenTool = [scope: string, schemaHash: string];

type Listed = Pick<ToolListing, "name" | "keyScope" | "inputSchema">;

export function seenToolOf({ name: tool, keyScope, inputSchema }: Listed): SeenTool {
  return [scopeOf({ tool, keyScope }), digest(inputSchema).slice(0, 12)];
}

/** The family of each tool that has ever shared its keys, or may have been renamed. A tool's own name is a scope too, so both are one kind of name. */
export function keyFamiliesOf(uses: ScopeUse[], tools: Listed[], seen: SeenTool[]): Map<string, KeyFamily> {
  const related = new Map<string, Set<string>>();
  for (const use of uses) {
    const names = new Set(use.flatMap((name) => [...(related.get(name) ?? [name])]));
    for (const name of names) related.set(name, names);
  }
  const now = tools.map(({ name: tool, keyScope }): ScopeUse => [tool, scopeOf({ tool, keyScope })]);
  const families = new Map<string, KeyFamily>();
  for (const [tool, scope] of now) {
    const names = related.get(tool);
    const parted = names && now.filter(([other, its]) => names.has(other) && its !== scope);
    if (names && parted) families.set(tool, { scopes: [...names], parted });
  }
  const inUse = new Set(now.flat());
  const gone = Map.groupBy(
    seen.filter(([scope]) => !inUse.has(scope)),
    ([, schemaHash]) => schemaHash,
  );
  for (const tool of gone.size > 0 ? tools : []) {
    const family = families.get(tool.name) ?? { scopes: [], parted: [] };
    const alike = gone.get(seenToolOf(tool)[1])?.map(([scope]) => scope) ?? [];
    const formerNames = alike.filter((scope) => !family.scopes.includes(scope));
    if (formerNames.length > 0) families.set(tool.name, { ...family, formerNames });
  }
  return families;
}
