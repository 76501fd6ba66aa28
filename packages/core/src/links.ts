import { createHmac, timingSafeEqual } from "node:crypto";
import { digest } from "@rienda/protocol";

// A link is derived rather than stored, so no record, listing or log ever has to hold one.

export const DECISION_PATH = "/v1/decisions";
export const CALLBACK_PATH = "/v1/callbacks";

export function linkToken(secret: string, id: string): string {
  return `${id}.${createHmac("sha256", secret).update(id).digest("base64url")}`;
}

/** The one approval or callback that a token is for, if it is genuine. */
export function subjectOfToken(secret: string, token: string): string | undefined {
  const [id = ""] = token.split(".");
  return isSameSecret(token, linkToken(secret, id)) ? id : undefined;
}

/** Far longer than the number that ends the id of a callback with no lock. */
const LOCK_DIGITS = 29;

/** The hash of a try's secret. It ends the callback's id, which so says what the URL must have, even once its task is gone. */
export function callbackLockOf(secretOfTry: string): string {
  return String(BigInt(`0x${digest(["lock", secretOfTry]).slice(0, 24)}`)).padStart(LOCK_DIGITS, "0");
}

export function lockOfCallback(id: string): string | undefined {
  const end = id.slice(id.lastIndexOf("_") + 1);
  return end.length < LOCK_DIGITS ? undefined : end;
}

export function callbackToken(secret: string, id: string, secretOfTry?: string): string {
  return linkToken(secret, id) + (secretOfTry && lockOfCallback(id) ? `.${secretOfTry}` : "");
}

/** The one callback that a token is for, if it is genuine. */
export function callbackIdOfToken(secret: string, token: string): string | undefined {
  const [id = "", , secretOfTry = ""] = token.split(".");
  const lock = lockOfCallback(id);
  if (!lock) return subjectOfToken(secret, token);
  return isSameSecret(token, callbackToken(secret, id, secretOfTry)) && lock === callbackLockOf(secretOfTry)
    ? id
    : undefined;
}

export function isSameSecret(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}
