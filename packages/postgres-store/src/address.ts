// Reads a URL as psql does, with two exceptions. TLS is always verified in full: the certificate's issuer, and its name.
// And only `sslmode=disable` lets plain text leave the machine.
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity, getCACertificates } from "node:tls";
import { isLoopback, messageOf, RiendaError } from "@rienda/protocol";
import pg from "pg";

export interface Address {
  /** The URL without the parameters that are read here. */
  connectionString: string;
  /** With no word on TLS in the URL, a server on this machine gets it only if it insists. */
  usesTls: boolean | "if required";
  /** Reads the certificates again, since they may have been renewed. */
  tls(): ConnectionOptions;
}

const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const FILES = { sslrootcert: "ca", sslcert: "cert", sslkey: "key", sslcrl: "crl" };
const READ_HERE = ["ssl", "sslmode", "sslpassword", "uselibpqcompat", "hostaddr", ...Object.keys(FILES)];
const FORM =
  "Write postgres://user:password@host:5432/database, with any special character of the password percent-encoded.";

function invalid(message: string, remedy: string): RiendaError {
  return new RiendaError("invalid_settings", `RIENDA_DATABASE_URL ${message}.`, remedy);
}

/** The driver reads a URL only as it connects, where its error would pass for an outage. */
function hostIn(connectionString: string): string {
  try {
    return new pg.Client({ connectionString, ssl: true }).host;
  } catch {
    throw invalid("has a % that is no escape, or a parameter with a wrong value", FORM);
  }
}

function filesIn(parameters: URLSearchParams): ConnectionOptions {
  const entries = Object.entries(FILES).flatMap(([parameter, option]) => {
    const path = parameters.get(parameter) || process.env[`PG${parameter.toUpperCase()}`];
    if (!path) return [];
    if (parameter === "sslrootcert" && path === "system")
      return [[option, [...new Set([...getCACertificates("system"), ...getCACertificates("default")])]]];
    try {
      return [[option, readFileSync(path, "utf8")]];
    } catch (error) {
      throw invalid(`has an ${parameter} that cannot be read: ${messageOf(error)}`, "Give every service that file.");
    }
  });
  return Object.fromEntries(entries);
}

/** `ssl=true` is how JDBC writes it, and psql takes that too. `no-verify` is the Node driver's own mode. */
function modeIn(parameters: URLSearchParams): string | undefined {
  const ssl = parameters
    .get("ssl")
    ?.replace(/^(true|1)$/, "require")
    .replace(/^(false|0)$/, "disable");
  const isImplied = ["sslrootcert", "sslcert", "sslkey"].some((name) => parameters.get(name));
  const implied = isImplied || parameters.get("sslnegotiation") === "direct" ? "require" : undefined;
  const mode = parameters.get("sslmode") || ssl || implied || process.env.PGSSLMODE || undefined;
  if (mode === undefined || mode === "no-verify" || MODES.includes(mode)) return mode;
  throw invalid("has an unknown sslmode", `Write one of ${MODES.join(", ")}.`);
}

export function addressOf(url: string): Address {
  if (!/^postgres(ql)?:\/\//.test(url) || !URL.canParse(url.replace("@/", "@host/")))
    throw invalid("is not a PostgreSQL URL with one host", FORM);
  const [, base = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const parameters = new URLSearchParams(query.replaceAll("+", "%2B"));
  const kept = query.split("&").filter((pair) => pair && !READ_HERE.includes(pair.replace(/=.*/s, "")));
  const name = hostIn(`${base}?${kept.join("&")}`);
  // With `hostaddr`, the URL's host is only the name to look for in the certificate.
  const ip = parameters.get("hostaddr");
  if (ip && !isIP(ip)) throw invalid("has a hostaddr that is not one IP address", "Write it like hostaddr=10.0.0.5.");
  const isLocal = ip ? isLoopback(ip) : isLoopback(name) || name.startsWith("/");
  const mode = modeIn(parameters) ?? (isLocal ? undefined : "verify-full");
  let files = mode === "disable" ? {} : filesIn(parameters);
  const passphrase = parameters.get("sslpassword");
  return {
    connectionString: `${base}?${[...kept, ...(ip ? [`host=${ip}`] : [])].join("&")}`,
    usesTls: mode === undefined ? "if required" : mode !== "disable",
    tls() {
      try {
        files = filesIn(parameters);
      } catch {
        // A file can be missing while it is replaced, and the last good one still serves.
      }
      return {
        ...files,
        ...(passphrase && { passphrase }),
        ...(!isIP(name) && { servername: name }),
        ...(mode === "no-verify" && { rejectUnauthorized: false }),
        checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
      };
    },
  };
}
