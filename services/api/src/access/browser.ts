import { CONSOLE_HEADER } from "@rienda/protocol/session";
import { setCookie } from "hono/cookie";
import type { Api } from "../context.ts";
import { problem } from "../http/problems.ts";
import type { HttpContext } from "../http/route.ts";

/** Where people reach the API, with no slash at the end. It never comes from a request's headers. */
export function publicUrl({ settings }: Api, http: HttpContext): string {
  return settings.RIENDA_PUBLIC_URL?.replace(/\/+$/, "") ?? `http://127.0.0.1:${http.env.incoming.socket.localPort}`;
}

function isSecure({ settings }: Api): boolean {
  return /^https:/i.test(settings.RIENDA_PUBLIC_URL ?? "");
}

/** Browsers let no other host, not even a sibling under the same domain, set a cookie whose name starts with `__Host-`. */
export function cookieName(api: Api, name: string): string {
  return `${isSecure(api) ? "__Host-" : ""}rienda_${name}`;
}

export function keepCookie(api: Api, http: HttpContext, name: string, value: string, forMs: number): void {
  // Strict would hold it back when the issuer sends the browser here.
  const attributes = { httpOnly: true, sameSite: "Lax", secure: isSecure(api), path: "/" } as const;
  setCookie(http, name, value, { ...attributes, maxAge: Math.ceil(forMs / 1000) });
}

export function dropCookie(api: Api, http: HttpContext, name: string): void {
  keepCookie(api, http, name, "", 0);
}

/** Browsers send the first header over HTTPS and to loopback, and the second when they load a page over plain HTTP. */
export function isFromBrowser(http: HttpContext): boolean {
  return Boolean(http.req.header("sec-fetch-dest") ?? http.req.header("upgrade-insecure-requests"));
}

/** SameSite is not enough: to a browser, another port or a sibling host is the same site, and gets to send the cookie. */
export function refuseOtherOrigins(api: Api, http: HttpContext): void {
  if (isOwnRequest(api, http)) return;
  throw problem(
    "forbidden",
    "The request has a session's cookie, and does not come from Rienda's own pages.",
    "Use the console, or send the header `Authorization: Bearer <key>`.",
  );
}

function isOwnRequest(api: Api, http: HttpContext): boolean {
  const isRead = http.req.method === "GET" || http.req.method === "HEAD";
  const site = http.req.header("sec-fetch-site");
  // "none" is an address that the person typed.
  if (site) return site === "same-origin" || (site === "none" && isRead);
  // Over plain HTTP browsers do not say where a request is from. They still keep a read's answer from other origins.
  if (isRead || http.req.header(CONSOLE_HEADER)) return true;
  return http.req.header("origin") === new URL(publicUrl(api, http)).origin;
}
