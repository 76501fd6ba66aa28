import { digest } from "@rienda/protocol";
import { holdsSecret, URL_PASSWORD } from "@rienda/protocol/secret-names";

/** A shorter secret could be guessed from what is derived from it. */
const MIN_LENGTH = 16;

/** A secret that every worker of a tool has and the store lacks, if the tool's variables hold one. */
export function secretOfCredentials(variables: Record<string, string>): string | undefined {
  const credentials = Object.entries(variables)
    .filter(([name, value]) => holdsSecret(name, value, true))
    .map(([, value]) => URL_PASSWORD.exec(value)?.[1] ?? value)
    .filter(({ length }) => length >= MIN_LENGTH);
  return credentials.length > 0 ? digest(["credentials", ...credentials.sort()]) : undefined;
}
