import { type SeenTool, scopeOfTool } from "./renames.ts";

// A key is stored under its scope, and stays there when its tool is given another. So a call also looks under every scope
// that its tool has had, or that a tool which shared a scope with it has had.

/** A tool's name, and a `keyScope` that it has had. */
export type ScopeUse = [tool: string, keyScope: string];

export interface KeyFamily {
  scopes: string[];
  /** The tools that have another scope now, with that scope. The keys that they hold there are no longer shared. */
  parted: ScopeUse[];
  /** The scopes that this tool may have under another name. */
  formerNames?: string[];
}

/** The family of each tool that has ever shared its keys, or may have been renamed. A tool's own name is a scope too, so both are one kind of name. */
export function keyFamiliesOf(uses: ScopeUse[], tools: SeenTool[], seen: SeenTool[]): Map<string, KeyFamily> {
  const inUse = new Set(tools.map(scopeOfTool));
  const keyed = new Set(seen.map(scopeOfTool));
  const goneScopes = [...keyed.difference(inUse)];
  const related = new Map<string, Set<string>>();
  for (const use of uses) {
    const names = new Set(use.flatMap((name) => [...(related.get(name) ?? [name])]));
    for (const name of names) related.set(name, names);
  }
  const now = tools.map((tool): ScopeUse => [tool.name, scopeOfTool(tool)]);
  const families = new Map<string, KeyFamily>();
  for (const [tool, scope] of now) {
    const names = related.get(tool);
    const parted = names && now.filter(([other, its]) => names.has(other) && its !== scope);
    if (names && parted) families.set(tool, { scopes: [...names], parted });
  }
  for (const { name: tool, keyScope } of tools) {
    // A tool that gives its own name as `keyScope` says that it replaces none.
    if (keyScope === tool) continue;
    const family = families.get(tool) ?? { scopes: [], parted: [] };
    const formerNames = goneScopes.filter((name) => !family.scopes.includes(name));
    if (formerNames.length > 0) families.set(tool, { ...family, formerNames });
  }
  // In a rolling deploy an older worker still runs a tool that is gone, and any tool may have taken over from it.
  const gone = seen.filter((one) => !inUse.has(scopeOfTool(one)) && !tools.some(({ name }) => name === one.name));
  for (const { name } of gone)
    families.set(name, { scopes: [], parted: [], formerNames: [...keyed.intersection(inUse)] });
  return families;
}

/** The scopes whose keys a call with this scope must not use again, its own first. */
export function scopesReadBy(own: string, family: KeyFamily | undefined): string[] {
  const { scopes = [], parted = [], formerNames = [] } = family ?? {};
  const stillShared = scopes.filter((scope) => !parted.some(([, its]) => its === scope));
  return [...new Set([own, ...stillShared, ...formerNames])];
}
