import { hash } from "node:crypto";
import { BROWSER_SECRET_ITEM } from "@rienda/protocol/session";
import { html, raw } from "hono/html";
import type { HttpContext } from "../http/route.ts";

const SCRIPT = `const { secret, next } = document.documentElement.dataset; localStorage.setItem("${BROWSER_SECRET_ITEM}", secret); location.replace(next);`;
const POLICY = `default-src 'none'; script-src 'sha256-${hash("sha256", SCRIPT, "base64")}'; frame-ancestors 'none'; base-uri 'none'`;

/** Ends a sign-in through the issuer. It gives the browser its session's secret, and goes on to the address `next`. */
export async function landingPage(http: HttpContext, secret: string, next: string): Promise<Response> {
  const page = html`<!doctype html><html lang="en" data-secret="${secret}" data-next="${next}"><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>Signing in · Rienda</title><script>${raw(SCRIPT)}</script><p>Signing in. This needs JavaScript and the site's storage.</p></html>`;
  return http.html(String(await page), 200, { "content-security-policy": POLICY });
}
