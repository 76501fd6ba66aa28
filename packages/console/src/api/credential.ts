import { messageOf } from "@rienda/protocol/errors";
import { BROWSER_SECRET_ITEM, CONSOLE_HEADER, SESSION_PATH, type SessionView } from "@rienda/protocol/session";
import { ApiError, type Client, createClient } from "@rienda/sdk/client/index";
import { useSyncExternalStore } from "react";
import { browserSecret } from "./browser-secret.ts";

// The credential is a cookie that no script can read, together with the browser's secret. This file only knows what the API says of it.

const RETRY_MS = 2000;
const ANSWER_MS = 20_000;

export interface SessionState extends SessionView {
  /** False until the API has answered. `reason` then says why it has not. */
  isKnown: boolean;
}

let session: SessionState = { isKnown: false, identity: null, reason: null, issuer: null };
const listeners = new Set<() => void>();
/** Tabs share the cookie, so each tells the others who it has found to be signed in. */
const tabs = new BroadcastChannel("rienda-session");
let lastTurn: Promise<unknown> = Promise.resolve();
let waitingCheck: Promise<void> | undefined;

/**
 * The package's client, with the cookie in place of a key. Retries are left to its callers. Every request ends: one
 * that brings no `signal` of its own is given up after `ANSWER_MS`.
 */
export function cookieClient(onRefusal?: () => Promise<void>): Client {
  return createClient({
    url: location.origin,
    key: "cookie",
    retries: 0,
    async fetch(url, init) {
      const headers = new Headers(init.headers);
      headers.delete("authorization");
      headers.set(CONSOLE_HEADER, browserSecret());
      const response = await fetch(url, { ...init, headers, signal: init.signal ?? AbortSignal.timeout(ANSWER_MS) });
      if (response.status === 401 || response.status === 403) await onRefusal?.();
      return response;
    },
  });
}

function show(next: SessionState): void {
  const hasChanged = next.identity !== session.identity;
  session = next;
  for (const listener of listeners) listener();
  if (hasChanged) tabs.postMessage(next.identity);
}

/** One at a time, so that a slow answer about the old cookie cannot undo a sign-in or a sign-out. */
function inTurn(work: () => Promise<void>): Promise<void> {
  const turn = lastTurn.then(work);
  lastTurn = turn.catch(() => {});
  return turn;
}

function read(): Promise<SessionView> {
  return cookieClient().http.json("GET", SESSION_PATH);
}

/** Asks who is signed in now. If the API cannot say, the page stays as it is. */
export function checkSession(): Promise<void> {
  waitingCheck ??= inTurn(async () => {
    waitingCheck = undefined;
    const view = await read();
    // A browser drops an expired cookie, which leaves the API nothing to explain.
    const ending = session.identity ? "Your session has expired, or was signed out. Sign in again." : null;
    const earlier = session.isKnown ? session.reason : null;
    show({ ...view, isKnown: true, reason: view.identity ? null : (view.reason ?? ending ?? earlier) });
  }).catch(() => {});
  return waitingCheck;
}

/** Trades a key for a cookie. The key is kept nowhere. */
export function signIn(key: string): Promise<void> {
  return inTurn(async () => {
    await createClient({ url: location.origin, key, retries: 0 }).http.send("POST", SESSION_PATH, {
      headers: { [CONSOLE_HEADER]: browserSecret() },
      timeoutMs: ANSWER_MS,
    });
    const view = await read();
    if (!view.identity) {
      throw new Error(
        "The key is valid, but the browser did not keep the session's cookie. Allow cookies here, and use https if RIENDA_PUBLIC_URL does.",
      );
    }
    show({ ...view, isKnown: true });
  });
}

export function signOut(): Promise<void> {
  return inTurn(async () => {
    await cookieClient().http.send("DELETE", SESSION_PATH);
    show({ ...session, identity: null, reason: null });
  });
}

/** A sign-in link has its key in the fragment, which browsers send to no server. */
function takeLinkedKey(): string | null {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) history.replaceState(null, "", location.pathname + location.search);
  return key;
}

/** Finds out who is signed in, after signing in with a link's key if there is one. It waits for an API that is away. */
async function enter(key: string | null): Promise<void> {
  try {
    await (key ? signIn(key) : inTurn(async () => show({ ...(await read()), isKnown: true })));
  } catch (error) {
    const isAway = !key || (error instanceof ApiError && error.isTransient);
    if (isAway) setTimeout(() => enter(key), RETRY_MS);
    const issuer = isAway ? null : ((await read().catch(() => undefined))?.issuer ?? null);
    show({ isKnown: !isAway, identity: null, reason: messageOf(error), issuer });
  }
}

export function startSession(): void {
  void enter(takeLinkedKey());
  addEventListener("hashchange", () => {
    const key = takeLinkedKey();
    if (key) void enter(key);
  });
  tabs.addEventListener("message", ({ data }) => data !== session.identity && checkSession());
  // Another tab's new secret can reach this one later than its message does.
  addEventListener("storage", ({ key }) => key === BROWSER_SECRET_ITEM && checkSession());
  // A page that Back brings out of the browser's cache has heard nothing meanwhile.
  addEventListener("pageshow", ({ persisted }) => persisted && checkSession());
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function onIdentityChange(listener: () => void): void {
  let { identity } = session;
  subscribe(() => {
    if (session.identity !== identity) listener();
    ({ identity } = session);
  });
}

export function useSession(): SessionState {
  return useSyncExternalStore(subscribe, () => session);
}
