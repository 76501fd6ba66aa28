import type { DeliveryAttempt } from "@rienda/core";
import { isLoopback } from "@rienda/protocol";

export interface Mail {
  /** The same for every attempt, so that a mailbox can recognise a repeat. */
  id: string;
  to: string;
  subject: string;
  text: string;
}

/** Sends one plain-text mail. No error quotes the URL or the server's words, since either can hold a password. */
export async function sendMail(
  { url, from }: { url: string; from: string },
  { id, to, subject, text }: Mail,
  timeoutMs: number,
): Promise<DeliveryAttempt> {
  // Only a project that sends mail pays for loading the library.
  const { createTransport } = await import("nodemailer");
  const { protocol, hostname, port, username, password } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, "");
  const secure = protocol === "smtps:";
  const isLocal = isLoopback(host);
  const transport = createTransport({
    host,
    port: Number(port) || (secure ? 465 : 587),
    secure,
    ignoreTLS: isLocal,
    // A mail holds a call's arguments and facts, which must not cross a network in the clear.
    requireTLS: !isLocal,
    ...(username && { auth: { user: decodeURIComponent(username), pass: decodeURIComponent(password) } }),
    dnsTimeout: timeoutMs,
    connectionTimeout: timeoutMs,
    greetingTimeout: timeoutMs,
    socketTimeout: timeoutMs,
  });
  try {
    const messageId = `<${id}@${/@([\w.-]+)>?$/.exec(from)?.[1]}>`;
    await transport.sendMail({ from, to, subject, text, messageId, headers: { "Auto-Submitted": "auto-generated" } });
    return { status: 250, error: null };
  } catch (error) {
    const { code = "no connection", responseCode: status = null } = error as { code?: string; responseCode?: number };
    return { status, error: `The mail server ${failureOf(code)} (${status ?? code}).` };
  } finally {
    transport.close();
  }
}

function failureOf(code: string): string {
  const known: Record<string, string> = {
    EAUTH: "refused the user name or the password",
    EENVELOPE: "refused the sender or the recipient",
    EMESSAGE: "refused the mail",
    ETLS: "did not start TLS",
    ETIMEDOUT: "did not answer in time",
  };
  return known[code] ?? "could not be reached, or its certificate is not trusted";
}
