import { createHmac, timingSafeEqual } from "node:crypto";

// A link is derived rather than stored, so no record, listing or log ever has to hold one.

export const DECISION_PATH = "/v1/decisions";

export function decisionToken(secret: string, approvalId: string): string {
  return `${approvalId}.${createHmac("sha256", secret).update(approvalId).digest("base64url")}`;
}

/** The one approval that a token is for, if it is genuine. */
export function approvalOfToken(secret: string, token: string): string | undefined {
  const [approvalId = ""] = token.split(".");
  return isSameSecret(token, decisionToken(secret, approvalId)) ? approvalId : undefined;
}

export function isSameSecret(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}
