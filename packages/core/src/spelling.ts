import { foldedName } from "@rienda/protocol";

/**
 * What is left of a key, or of a value of `per`, without its letter case, its spaces and its Unicode form. Stored keys
 * and buckets are named by hashes of the result, so a change to it needs a migration.
 */
export function plainSpelling(text: string): string {
  return foldedName(text).replaceAll(" ", "");
}
