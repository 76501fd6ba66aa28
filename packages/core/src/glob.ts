const compiled = new Map<string, RegExp>();

/** Matches a name against a pattern in which `*` is any run of characters and `?` is any one. */
export function matchesGlob(pattern: string, name: string): boolean {
  if (!isGlob(pattern)) return pattern === name;
  let expression = compiled.get(pattern);
  if (!expression) {
    const source = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*");
    expression = new RegExp(`^${source.replaceAll("?", ".")}$`, "s");
    compiled.set(pattern, expression);
  }
  return expression.test(name);
}

export function matchesAny(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => matchesGlob(pattern, name));
}

export function isGlob(pattern: string): boolean {
  return pattern.includes("*") || pattern.includes("?");
}
