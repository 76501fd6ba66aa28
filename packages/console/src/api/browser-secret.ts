import { BROWSER_SECRET_ITEM } from "@rienda/protocol/session";

/** The secret that a session needs beside its cookie. Every tab of this origin has the same one. */
export function browserSecret(): string {
  const stored = localStorage.getItem(BROWSER_SECRET_ITEM);
  if (stored) return stored;
  const secret = btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))));
  localStorage.setItem(BROWSER_SECRET_ITEM, secret);
  return secret;
}
