import { maskOf } from "@rienda/protocol/masks";
import { isNamedLikeSecret, isSecretIfShort, MIN_SECRET_LENGTH, URL_PASSWORD } from "@rienda/protocol/secret-names";

function secretsIn(name: string, value: string): string[] {
  const password = URL_PASSWORD.exec(value)?.[1];
  const decoded = password && new URLSearchParams(`p=${password.replace(/[+&]/g, encodeURIComponent)}`).get("p");
  const isSecret = value.length < MIN_SECRET_LENGTH ? isSecretIfShort(name, value) : isNamedLikeSecret(name);
  return [...(isSecret ? [value, encodeURIComponent(value)] : []), ...(password && decoded ? [password, decoded] : [])];
}

function patternOf(secret: string): string {
  const escaped = secret.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return secret.length < MIN_SECRET_LENGTH ? `(?<!\\w)${escaped}(?!\\w)` : escaped;
}

/** An error often quotes the request that failed, and what is reported stays in the ledger. */
export function withoutSecrets(text: string): string {
  const env = (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env ?? {};
  const names = new Map(
    Object.entries(env).flatMap(([name, value = ""]) =>
      secretsIn(name, value).map((secret) => [secret, name] as const),
    ),
  );
  if (names.size === 0) return text;
  // The longest goes first, because a shorter secret may be a part of it.
  const patterns = [...names.keys()].sort((a, b) => b.length - a.length).map(patternOf);
  return text.replace(new RegExp(patterns.join("|"), "g"), (secret) => maskOf(names.get(secret) ?? ""));
}
