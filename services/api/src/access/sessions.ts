import { hash, randomBytes } from "node:crypto";
import type { OidcConfig } from "@rienda/project";
import { digest, type RiendaError } from "@rienda/protocol";
import { CONSOLE_HEADER } from "@rienda/protocol/session";
import type { SessionHolder } from "@rienda/records";
import { getCookie } from "hono/cookie";
import type { Api } from "../context.ts";
import { problem, storeUnavailable } from "../http/problems.ts";
import type { HttpContext } from "../http/route.ts";
import { cookieName, dropCookie, keepCookie, refuseOtherOrigins } from "./browser.ts";
import type { Caller } from "./caller.ts";
import { FIRST_ADMIN } from "./caller.ts";
import { beginConfirmed, isConfirmed } from "./confirmation.ts";
import type { SignIn } from "./issuer.ts";
import { isAdminKey } from "./keys.ts";
import { callerOfPerson } from "./person-caller.ts";

/** A host's ports share their cookies. With a name of each store's own, two projects on one machine do not sign each other out. */
async function sessionCookie(api: Api): Promise<string> {
  if (!api.store.isReady) throw storeUnavailable(api.store);
  const secret = await api.store.installationSecret();
  return cookieName(api, `session_${hash("sha256", `cookie name ${secret}`).slice(0, 8)}`);
}

async function tokenOf(api: Api, http: HttpContext): Promise<string | undefined> {
  if (!http.req.header("cookie")?.includes(cookieName(api, "session_"))) return undefined;
  return getCookie(http, await sessionCookie(api)) || undefined;
}

function proofOfAdminKey({ settings }: Api, token: string): string {
  return digest([token, settings.RIENDA_ADMIN_KEY]);
}

function sourceOf({ issuer, clientId, nameClaim, groupsClaim }: OidcConfig): string {
  return digest([issuer, clientId, nameClaim, groupsClaim]);
}

/** The token is always new, and the session that the browser had before ends. */
async function open(
  api: Api,
  http: HttpContext,
  browserSecret: string | undefined,
  holderFor: (token: string) => SessionHolder | Promise<SessionHolder>,
): Promise<void> {
  const [name, earlier] = await Promise.all([sessionCookie(api), tokenOf(api, http)]);
  const token = randomBytes(32).toString("base64url");
  const forMs = api.settings.RIENDA_SESSION_MS;
  const bound = browserSecret && { binding: digest([token, browserSecret]) };
  await api.store.sessions.open(hash("sha256", token), { ...(await holderFor(token)), ...bound }, forMs);
  if (earlier) await api.store.sessions.end(hash("sha256", earlier));
  keepCookie(api, http, name, token, forMs);
}

export function openKeySession(api: Api, http: HttpContext, { name }: Caller, secret: string): Promise<void> {
  return open(api, http, http.req.header(CONSOLE_HEADER), (token) =>
    isAdminKey(api, secret)
      ? { type: "first-admin", proof: proofOfAdminKey(api, token) }
      : { type: "key", name, keyHash: hash("sha256", secret) },
  );
}

export function openPersonSession(
  api: Api,
  http: HttpContext,
  config: OidcConfig,
  { person, tokens }: SignIn,
  browserSecret: string | undefined,
): Promise<void> {
  return open(api, http, browserSecret, async (token) => {
    await beginConfirmed(api, token, tokens);
    return {
      type: "person",
      name: person.name,
      subject: tokens.subject,
      groups: person.groups,
      source: sourceOf(config),
    };
  });
}

export async function endSession(api: Api, http: HttpContext): Promise<void> {
  const token = await tokenOf(api, http);
  if (!token) return;
  await api.store.sessions.end(hash("sha256", token));
  dropCookie(api, http, await sessionCookie(api));
}

/** Nobody, if the request has no session's cookie. */
export async function callerOfSession(api: Api, http: HttpContext): Promise<Caller | undefined> {
  const token = await tokenOf(api, http);
  if (!token) return undefined;
  refuseOtherOrigins(api, http);
  const sessionId = hash("sha256", token);
  const session = await api.store.sessions.find(sessionId);
  if (!session) throw ended("Your session has expired, or was signed out.");
  if (session.binding && session.binding !== digest([token, http.req.header(CONSOLE_HEADER) ?? ""]))
    throw ended("The request has your session's cookie, but not the secret that the console keeps with it.");
  return { ...(await holderOf(api, session, token)), sessionId };
}

/** Whoever opened the session, with what the keys and the configuration allow them now. */
async function holderOf(api: Api, session: SessionHolder, token: string): Promise<Caller> {
  switch (session.type) {
    case "first-admin":
      if (session.proof === proofOfAdminKey(api, token)) return FIRST_ADMIN;
      throw ended("The admin key that you signed in with has been replaced.");
    case "key": {
      const key = await api.store.credentials.findKeyByHash(session.keyHash);
      if (key) return key;
      throw ended(`The key ${session.name}, which you signed in with, has been revoked.`);
    }
    case "person": {
      const { issuer } = api.project;
      if (!issuer || session.source !== sourceOf(issuer.config))
        throw ended("The server's sign-in settings have changed since you signed in.");
      if (await isConfirmed(api, issuer, token, session)) return callerOfPerson(api, issuer.config, session);
      throw ended("The issuer no longer confirms the name and groups that you signed in with.");
    }
  }
}

function ended(cause: string): RiendaError {
  return problem("session_ended", cause, "Sign in again.");
}
