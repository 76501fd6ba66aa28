import { maskOf } from "@rienda/protocol/masks";

const SECRET_NAME = /(KEY|SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)$/i;
const URL_PASSWORD = /:\/\/[^/@\s]*:([^/\s]+)@/;
/** A shorter value would mask ordinary words. */
const MIN_LENGTH = 6;

/** An error often quotes the request that failed, and what is reported stays in the ledger. */
export function withoutSecrets(text: string): string {
  const env = (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env ?? {};
  const secrets = Object.entries(env).flatMap(([name, value = ""]) => {
    const secret = SECRET_NAME.test(name) ? value : (URL_PASSWORD.exec(value)?.[1] ?? "");
    const forms = secret.length < MIN_LENGTH ? [] : [secret, encodeURIComponent(secret)];
    return forms.map((form) => ({ name, form }));
  });
  // The longest goes first, because a shorter secret may be a part of it.
  return secrets
    .sort((a, b) => b.form.length - a.form.length)
    .reduce((masked, { name, form }) => masked.replaceAll(form, () => maskOf(name)), text);
}
