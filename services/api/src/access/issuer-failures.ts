import { EVERY_TENANT, isOfEveryTenant } from "@rienda/project";
import { clip, RiendaError } from "@rienda/protocol";
import {
  AuthorizationResponseError,
  ClientError,
  ResponseBodyError,
  WWWAuthenticateChallengeError,
} from "openid-client";
import { problem } from "../http/problems.ts";

// The libraries' errors carry whole answers, tokens included. Only their fixed wording and the issuer's error codes leave here.

const CHECK_CLIENT = "An administrator should check `oidc.clientId`, `oidc.clientSecret` and `oidc.clientAuth`.";

const REMEDIES = new Map([
  ["invalid_scope", "An administrator can list the scopes that it allows in `oidc.scopes`."],
  ["invalid_client", CHECK_CLIENT],
  ["unauthorized_client", CHECK_CLIENT],
  ["invalid_grant", "Its code has expired or was already used. Sign in again."],
]);

function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return "no answer";
  const { cause } = error;
  if (cause instanceof Response) return `it answered ${cause.status}, and not as an OpenID provider does`;
  if (cause instanceof Error && cause.name === "OperationProcessingError") return cause.message;
  const { code, attribute, body } = Object(cause);
  if (attribute === "issuer") return `it calls itself ${clip(String(body?.issuer), 200)}`;
  return typeof code === "string" ? code : error.message;
}

export function sharedByTenants(): RiendaError {
  return problem("issuer_unavailable", EVERY_TENANT.message, `${EVERY_TENANT.remedy} API keys still work.`);
}

export function unavailable(error: unknown): RiendaError {
  if (error instanceof RiendaError) return error;
  const { attribute, body } = Object(Object(error).cause);
  if (attribute === "issuer" && isOfEveryTenant(String(body?.issuer))) return sharedByTenants();
  return problem(
    "issuer_unavailable",
    `The issuer cannot be used: ${causeOf(error)}.`,
    "Try again shortly; if it lasts, an administrator should check `oidc.issuer`. API keys still work.",
  );
}

function refusedWith(code: string, description?: string): RiendaError {
  const said = description ? ` It says: "${clip(description, 300)}"` : "";
  if (code === "access_denied") {
    return problem(
      "forbidden",
      `Consent was refused, by you or by the issuer.${said}`,
      "Sign in again and give it, or ask to be assigned to this application.",
    );
  }
  return problem(
    "sign_in_failed",
    `The issuer refused the sign-in with ${clip(code, 60)}.${said}`,
    REMEDIES.get(code) ?? "Sign in again. The issuer's log may say more.",
  );
}

/** Says why the issuer's answer to a sign-in gave no person. */
export function explained(error: unknown): RiendaError {
  if (error instanceof RiendaError) return error;
  if (error instanceof AuthorizationResponseError) return refusedWith(error.error, error.error_description);
  // The token endpoint's description is left out, because it can quote the code or the secret that it was sent.
  if (error instanceof ResponseBodyError) return refusedWith(error.error);
  if (error instanceof WWWAuthenticateChallengeError) return refusedWith("invalid_client");
  if (!(error instanceof ClientError) || error.cause instanceof Response || error.code === "OAUTH_TIMEOUT")
    return unavailable(error);
  return problem(
    "sign_in_failed",
    `The issuer's answer did not pass its checks: ${causeOf(error)}.`,
    "Sign in again. If it happens again, an administrator should check `oidc` and this server's clock.",
  );
}
