import { describeFinding } from "@rienda/protocol";
import { Folder } from "@rienda/testing";
import { expect, test } from "vitest";
import { parseConfig, resolveOidc } from "../src/index.ts";

function errorsOf(issuer: string, line = "") {
  using project = new Folder({ "rienda.yaml": `oidc:\n  issuer: ${issuer}\n  clientId: rienda\n  ${line}\n` });
  const config = parseConfig(project.path, {});
  const env = { PLAIN: "http://login.example.com" };
  return (Array.isArray(config) ? config : resolveOidc(config, env).errors).map(describeFinding);
}

test.each(["https://login.example.com/realms/a", "http://localhost:8080", "http://127.0.0.1", "http://[::1]:1"])(
  "%s can be an issuer",
  (issuer) => expect(errorsOf(issuer)).toEqual([]),
);

test.each([
  ["http://127.0.0.1.example.com", "", /:2.*only for loopback/],
  [`\${PLAIN}`, "", /:2.*only for loopback/],
  ["https://a/.well-known/openid-configuration", "", /:2.*discovery document/],
  ["https://login.microsoftonline.com/organizations/v2.0", "", /:2.*shared by every tenant.*<tenant id>/],
  ["https://login.microsoftonline.com/Common/v2.0", "", /:2.*shared by every tenant/],
  ["https://sts.windows.net/{tenantid}/", "", /:2.*shared by every tenant/],
  ["https://me:secret@a", "", /:2.*not a plain https URL/],
  ["https://a", `clientSecret: \${UNSET}`, /:4.*UNSET is not set/],
  ["https://a", "roles: { aprover: [finance] }", /:4.*"aprover" is not a known key.*approver/],
  ["https://a", "users: { ana: { roles: [admn] } }", /:4.*cannot be "admn".*admin/],
  ["https://a", "users: { link: { roles: [admin] } }", /:4.*reserved/],
])("%s with `%s` is a mistake", (issuer, line, error) => {
  expect(errorsOf(issuer, line)).toEqual([expect.stringMatching(error)]);
});
