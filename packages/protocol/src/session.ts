// Between the console and the API only. Programs send a key or a token, and need none of this.

export const SESSION_PATH = "/auth/session";

/**
 * Carries the browser's secret. A browser sends a host's cookies to all its ports, but keeps local storage apart by port.
 * A page of another origin cannot add a header to a request unless the API permits it, and the API never does.
 */
export const CONSOLE_HEADER = "x-rienda-console";
/** The name of that secret in local storage. */
export const BROWSER_SECRET_ITEM = "rienda-browser-secret";

export interface SessionView {
  /** Stands for who is signed in and what they may do, and changes when either does. `null` if nobody is. */
  identity: string | null;
  /** Why the browser's cookie no longer lets it in. */
  reason: string | null;
  /** Set when `oidc` is. */
  issuer: { host: string; loginUrl: string } | null;
}
