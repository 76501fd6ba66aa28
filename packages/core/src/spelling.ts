import { foldedName } from "@rienda/protocol";

/**
 * Normalises the letter case, spaces and Unicode form of a key or of a value of `per`. Stored keys and buckets are
 * named by hashes of the result, so a change to this function needs a migration.
 */
export function plainSpelling(text: string): string {
  return foldedName(text).replaceAll(" ", "");
}
