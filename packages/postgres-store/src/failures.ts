import { messageOf, RiendaError } from "@rienda/protocol";
import pg from "pg";

/** PostgreSQL is away, refusing for now, or did not confirm a write, which may or may not have been stored. */
export class DatabaseAway extends Error {
  override readonly name = "DatabaseAway";
}

/** Connection errors, rollbacks, a lack of disk or memory, shutdowns and cancels, I/O errors, a standby, a lock. */
const PASSING = /^(08|40|53|57|58|25006|55P03)/;
/** No such user, password or database. */
const WRONG_URL = /^(28|3D)/;
/** How PostgreSQL and the poolers refuse a connection that has no TLS. Their codes differ. */
const WANTS_TLS = /no encryption|\b(SSL|TLS)\b|insecure|sslmode/;

/** Each remedy is a URL that psql and pg_dump take too. */
const TLS_REMEDIES: [RegExp, string][] = [
  [
    /ALTNAME_INVALID/,
    "Write a name from the certificate as the URL's host. If that name does not lead to the server, add hostaddr=<its IP address>.",
  ],
  [
    /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/,
    "Rienda verifies the certificate in every sslmode. Save your provider's CA certificate, and write sslmode=verify-full&sslrootcert=/path/ca.pem.",
  ],
  [
    /does not support SSL/,
    "Turn TLS on at the server, or write sslmode=disable in RIENDA_DATABASE_URL to do without it on a private network.",
  ],
];

export function wantsTls(error: unknown): boolean {
  return error instanceof pg.DatabaseError && WANTS_TLS.test(error.message);
}

function reasonOf(error: unknown): string {
  const reason = messageOf(error) || String(Object(error).code);
  const [, remedy] = TLS_REMEDIES.find(([sign]) => sign.test(`${Object(error).code} ${reason}`)) ?? [];
  return remedy ? `${reason.trim()}. ${remedy}` : reason;
}

export interface Circumstances {
  /** No statement had been sent yet. */
  wasConnecting: boolean;
  /** This URL has worked before, so a refusal of it is no typing mistake. A password may be in rotation. */
  hasWorked: boolean;
}

/** Tells an outage from a wrong URL and from a statement's own error, which is returned as it is. */
export function explained(error: unknown, { wasConnecting, hasWorked }: Circumstances): Error {
  if (error instanceof DatabaseAway || error instanceof RiendaError) return error;
  if (error instanceof pg.DatabaseError) {
    const { code = "", severity, routine } = error;
    if (WRONG_URL.test(code) && !hasWorked)
      return new RiendaError("invalid_settings", `PostgreSQL says: ${error.message}.`, "Check RIENDA_DATABASE_URL.");
    // A pooler may take a connection and then refuse its statement. It names no routine of the server's source code.
    const isRefusal = WRONG_URL.test(code) || severity === "FATAL" || (code.startsWith("XX") && !routine);
    if (!wasConnecting && !isRefusal && !PASSING.test(code)) return error;
  }
  return new DatabaseAway(reasonOf(error), { cause: error });
}
