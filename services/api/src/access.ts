import { hash, timingSafeEqual } from "node:crypto";
import type { Api } from "./context.ts";
import { problem } from "./http/problems.ts";

export type Role = "submitter" | "caller" | "approver" | "delegate";

export interface Caller {
  name: string;
}

export function authenticate({ settings }: Api, authorization: string | undefined): Caller {
  const key = /^Bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
  if (!key)
    throw problem("missing_key", "The request has no API key.", "Send the header `Authorization: Bearer <key>`.");
  if (timingSafeEqual(hash("sha256", key, "buffer"), hash("sha256", settings.RIENDA_ADMIN_KEY, "buffer")))
    return { name: "admin" };
  throw problem("invalid_key", "The API key is not valid.", "Use RIENDA_ADMIN_KEY, or the key that `rienda dev` made.");
}
