import { configSchema } from "@rienda/project";
import { afterEach, expect, test, vi } from "vitest";
import { Issuer } from "../src/access/issuer.ts";

const ENTRA = "https://login.microsoftonline.com";

/** The library treats Entra's host apart, so no server on loopback can stand in for it. No request leaves the process. */
function issuerAt(issuer: string, callsItself: string): Issuer {
  const document = { issuer: callsItself, authorization_endpoint: `${ENTRA}/authorize`, jwks_uri: `${ENTRA}/keys` };
  vi.stubGlobal("fetch", async () => Response.json(document));
  return new Issuer(configSchema.parse({ oidc: { issuer, clientId: "rienda", audience: "api" } }).oidc);
}
afterEach(() => vi.unstubAllGlobals());

test.each([`${ENTRA}/organizations/v2.0`, "https://login.example.com/shared"])(
  "%s is refused when its discovery document names every tenant",
  async (url) => {
    const issuer = issuerAt(url, `${ENTRA}/{tenantid}/v2.0`);
    const refusal = { code: "issuer_unavailable", message: expect.stringContaining("shared by every tenant") };
    await expect(issuer.beginSignIn("https://rienda.example/auth/callback", false)).rejects.toMatchObject(refusal);
    await expect(issuer.personOfToken("eyJh.e30.")).rejects.toMatchObject(refusal);
  },
);

test("one tenant's issuer is taken", async () => {
  const issuer = issuerAt(`${ENTRA}/1234/v2.0`, `${ENTRA}/1234/v2.0`);
  expect((await issuer.beginSignIn("https://rienda.example/auth/callback", false)).url).toContain("/authorize?");
});
