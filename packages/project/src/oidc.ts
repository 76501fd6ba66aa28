import { type Finding, isLoopback, type Json, ROLES, type Role } from "@rienda/protocol";
import { personSchema } from "@rienda/protocol/api";
import { z } from "zod";
import type { Environment } from "./environment.ts";
import { namesSchema, urlSchema } from "./fields.ts";
import { substitute } from "./variables.ts";

const text = z.string().trim().min(1);

const groupsByRole = Object.fromEntries(ROLES.map((role) => [role, namesSchema.optional()])) as Record<
  Role,
  z.ZodOptional<typeof namesSchema>
>;

const userSchema = z.strictObject({
  roles: namesSchema
    .pipe(z.array(z.enum(ROLES)))
    .meta({ type: ["array", "string", "null"], items: { enum: [...ROLES] } })
    .default([]),
  groups: namesSchema.default([]),
});

export const oidcSchema = z.strictObject({
  issuer: urlSchema.describe("The issuer's URL, as its tokens have it. http only on loopback."),
  clientId: text,
  clientSecret: text.optional().describe("Leave it out for a public client."),
  clientAuth: z
    .enum(["client_secret_post", "client_secret_basic"])
    .optional()
    .describe("How the secret is sent. By default, in the body if the issuer offers that."),
  scopes: namesSchema
    .optional()
    .describe("By default openid, email and profile, and groups and offline_access if the issuer offers them."),
  audience: text.optional().describe("The issuer's bearer tokens for this audience are taken as keys are."),
  nameClaim: text.default("email").describe("The claim that is a person's identity."),
  groupsClaim: text.default("groups").describe("Read from the token, else from userinfo."),
  roles: z.strictObject(groupsByRole).default({}).describe("For each role, the groups that give it."),
  users: z.record(personSchema, userSchema).default({}).describe("Roles and groups by name, added to the issuer's."),
});

export type OidcConfig = z.output<typeof oidcSchema>;

/** Entra's endpoints for every tenant: as people write them, and as their discovery document names them. */
const OF_EVERY_TENANT =
  /(\{|%7B)tenantid(\}|%7D)|^https:\/\/login\.microsoftonline\.\w+\/(common|organizations)(\/|$)/i;

export function isOfEveryTenant(issuer: string): boolean {
  return OF_EVERY_TENANT.test(issuer);
}

export const EVERY_TENANT = {
  message: "The issuer is shared by every tenant, so another organisation could sign in with any name and groups.",
  remedy: "Set `oidc.issuer` to your own tenant's, such as https://login.microsoftonline.com/<tenant id>/v2.0.",
};

/** What is wrong with the issuer's URL, and the remedy. */
function faultOfIssuer(issuer: string): [message: string, remedy: string] | undefined {
  const url = URL.parse(issuer);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search || url.hash)
    return ["The issuer is not a plain https URL.", "Write it as the `iss` of its tokens."];
  if (url.protocol === "http:" && !isLoopback(url.hostname))
    return ["The issuer is reached over http, which is only for loopback.", "Use its https URL."];
  if (url.pathname.includes("/.well-known/"))
    return ["The issuer is the URL of a discovery document.", "Leave out /.well-known/ and what follows it."];
  if (isOfEveryTenant(url.href)) return [EVERY_TENANT.message, EVERY_TENANT.remedy];
  return undefined;
}

/** Fills in the variables of `oidc`, which only the API needs to have. No error quotes a value. */
export function resolveOidc(
  config: { oidc?: OidcConfig | undefined; lineOf(path: string[]): number },
  env: Environment,
): { oidc: OidcConfig | undefined; errors: Finding[] } {
  if (!config.oidc) return { oidc: undefined, errors: [] };
  const at = (key: string, message: string, remedy: string): Finding => ({
    file: "rienda.yaml",
    line: config.lineOf(["oidc", key]),
    message,
    remedy,
  });
  const unset = Object.entries(config.oidc).flatMap(([key, written]) =>
    substitute(written as Json, env).missing.map((name) =>
      at(key, `The variable ${name} is not set.`, "Set it in .env or in the environment."),
    ),
  );
  if (unset.length > 0) return { oidc: undefined, errors: unset };
  const oidc = substitute(config.oidc as Json, env).value as OidcConfig;
  const fault = faultOfIssuer(oidc.issuer);
  return fault ? { oidc: undefined, errors: [at("issuer", ...fault)] } : { oidc, errors: [] };
}
