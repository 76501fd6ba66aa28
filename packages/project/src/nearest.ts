import { distance } from "fastest-levenshtein";

/** The valid name that `name` most likely was meant to be, if any is close. */
export function nearest(name: string, valid: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[\s_-]/g, "");
  const [best] = valid
    .map((candidate) => ({ candidate, edits: distance(plain(name), plain(candidate)) }))
    .sort((a, b) => a.edits - b.edits);
  return best && best.edits <= Math.max(2, Math.floor(name.length / 3)) ? best.candidate : undefined;
}

export function suggestion(name: string, valid: readonly string[]): string {
  const guess = nearest(name, valid);
  if (guess) return `Did you mean "${guess}"?`;
  return valid.length > 0 ? `Use one of: ${valid.join(", ")}.` : "There are none.";
}
