import { randomBytes } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import { messageOf, RiendaError } from "@rienda/protocol";
import { SESSION_PATH, type SessionView } from "@rienda/protocol/session";
import { Hono } from "hono";
import type { Api } from "../context.ts";
import { problem, problemResponse, storeUnavailable } from "../http/problems.ts";
import type { HttpContext } from "../http/route.ts";
import { ATTEMPT_MINUTES, keepAttempt, ownAddress, takeAttempt } from "./attempts.ts";
import { bearerOf, isAccessRefused } from "./authentication.ts";
import { isFromBrowser, publicUrl, refuseOtherOrigins } from "./browser.ts";
import { identityOf } from "./caller.ts";
import { failurePage } from "./failure-page.ts";
import type { Issuer } from "./issuer.ts";
import { callerOfKey } from "./keys.ts";
import { landingPage } from "./landing-page.ts";
import { requireRoles } from "./people.ts";
import { RateLimit } from "./rate-limit.ts";
import { callerOfSession, endSession, openKeySession, openPersonSession } from "./sessions.ts";

const LOGIN_PATH = "/auth/login";
const CALLBACK_PATH = "/auth/callback";
/** Each is a write that stays for hours. */
const SESSIONS_PER_SECOND = 10;

/** How a browser gets a session, through the issuer or with a key, and how it ends one. */
export function signInRoutes(api: Api): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.use("/auth/*", (http, next) => {
    http.header("cache-control", "no-store");
    // The callback's address holds a code.
    http.header("referrer-policy", "no-referrer");
    http.header("x-content-type-options", "nosniff");
    return next();
  });
  app.get(LOGIN_PATH, (http) => goToIssuer(api, http));
  app.get(CALLBACK_PATH, (http) => returnFromIssuer(api, http));
  app.get(SESSION_PATH, async (http) => http.json(await sessionView(api, http)));

  const rateLimit = new RateLimit(SESSIONS_PER_SECOND);
  // No other origin can send an Authorization header. A token is not taken here, since the session would outlive it.
  app.post(SESSION_PATH, async (http) => {
    const secret = bearerOf(http);
    if (!secret) throw problem("missing_key", "The request has no API key.", "Send `Authorization: Bearer <key>`.");
    if (!api.store.isReady) throw storeUnavailable(api.store);
    const caller = await callerOfKey(api, secret);
    if (!rateLimit.allows(caller.id, performance.now()))
      throw problem("rate_limited", `The key ${caller.name} is signing in too often.`, "Try again in a second.");
    await openKeySession(api, http, caller, secret);
    api.log.info({ keyId: caller.id, keyName: caller.name }, "A key signed in.");
    return http.body(null, 204);
  });
  app.delete(SESSION_PATH, async (http) => {
    refuseOtherOrigins(api, http);
    await endSession(api, http);
    return http.body(null, 204);
  });
  return app;
}

async function sessionView(api: Api, http: HttpContext): Promise<SessionView> {
  const config = api.project.issuer?.config;
  // A sign-in has to begin at the host where it will end, which may not be the one that the console was opened at.
  const issuer = config ? { host: new URL(config.issuer).host, loginUrl: publicUrl(api, http) + LOGIN_PATH } : null;
  try {
    const caller = await callerOfSession(api, http);
    return { identity: caller ? identityOf(caller) : null, reason: null, issuer };
  } catch (error) {
    if (!isAccessRefused(error)) throw error;
    return { identity: null, reason: messageOf(error), issuer };
  }
}

function issuerOf({ project }: Api): Issuer {
  if (project.issuer) return project.issuer;
  throw problem("not_found", "This server has no issuer to sign in with.", "Use a key, or set `oidc` in rienda.yaml.");
}

async function goToIssuer(api: Api, http: HttpContext): Promise<Response> {
  const base = publicUrl(api, http);
  const returnTo = ownAddress(http.req.query("returnTo"), new URL(base).origin);
  try {
    const asksAgain = http.req.query("prompt") === "login";
    const { url, challenge } = await issuerOf(api).beginSignIn(base + CALLBACK_PATH, asksAgain);
    keepAttempt(api, http, { ...challenge, returnTo });
    return http.redirect(url, 303);
  } catch (error) {
    return failed(api, http, error, returnTo);
  }
}

async function returnFromIssuer(api: Api, http: HttpContext): Promise<Response> {
  const base = publicUrl(api, http);
  const { origin } = new URL(base);
  const attempt = takeAttempt(api, http);
  // Checked again, because it has been in the browser's hands.
  const returnTo = ownAddress(attempt?.returnTo, origin);
  try {
    const issuer = issuerOf(api);
    if (!attempt) {
      throw problem(
        "sign_in_failed",
        `This sign-in is stale: it is over ${ATTEMPT_MINUTES} minutes old, was already used, or began in another browser or at another address.`,
        "Sign in again, with cookies allowed.",
      );
    }
    const signIn = await issuer.finishSignIn(new URL(base + CALLBACK_PATH + new URL(http.req.url).search), attempt);
    const { name, roles } = requireRoles(issuer.config, signIn.person);
    // Another server on this host can start a sign-in too, so a browser is given a secret without asking for one.
    const secret = isFromBrowser(http) ? randomBytes(32).toString("base64url") : undefined;
    await openPersonSession(api, http, issuer.config, signIn, secret);
    api.log.info({ person: name, roles }, "A person signed in.");
    return secret ? await landingPage(http, secret, origin + returnTo) : http.redirect(origin + returnTo, 303);
  } catch (error) {
    return failed(api, http, error, returnTo);
  }
}

async function failed(api: Api, http: HttpContext, error: unknown, returnTo: string): Promise<Response> {
  const known = api.store.adapter.isUnavailable(error) ? storeUnavailable(api.store, error) : error;
  const { status } = problemResponse(known, api);
  const cause =
    known instanceof RiendaError
      ? known
      : problem("internal_error", "Rienda failed to handle the sign-in.", "The API's log has the cause.");
  api.log.warn({ code: cause.code, reason: cause.message }, "A sign-in failed.");
  const base = publicUrl(api, http);
  const again = `${base}${LOGIN_PATH}?${new URLSearchParams({ returnTo })}`;
  return failurePage(http, status, cause, {
    ...(api.project.issuer && { "Sign in again": again }),
    ...(cause.code === "forbidden" && { "Use another account": `${again}&prompt=login` }),
    "Back to Rienda": new URL(base).origin + returnTo,
  });
}
