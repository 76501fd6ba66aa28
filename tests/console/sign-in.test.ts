import { Rig, reverseProxy, serve, until } from "@rienda/testing";
import { CLIENT, TestIssuer } from "@rienda/testing/issuer";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { BROWSER_TEST_MS, launchChromium, PHONE } from "./browser.ts";
import { startDesk } from "./desk.ts";

const sees = (page: Page, text: string) => page.getByText(text).first().waitFor();
const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
const follow = (page: Page, name: string) => page.getByRole("link", { name }).click();

async function allow(page: Page, account: string) {
  await page.getByLabel("Account").fill(account);
  await press(page, "Allow");
}

vi.setConfig({ testTimeout: BROWSER_TEST_MS });

let browser: Browser;
// The first run may have to install Chromium.
beforeAll(async () => {
  browser = await launchChromium();
}, 900_000);
afterAll(() => browser?.close());

test("people sign in through the issuer or with a key, for every tab and replica", async () => {
  await using front = await reverseProxy(() => rig.replicas.map(({ port }) => port));
  await using issuer = await TestIssuer.start([`${front.url}/auth/callback`]);
  issuer.accounts
    .set("sam", { token: { email: "sam@example.com", groups: ["sales"] } })
    .set("ana", { token: { email: "ana@example.com", groups: ["platform"] } });
  const oidc = { issuer: issuer.url, clientId: CLIENT.id, clientSecret: CLIENT.secret, roles: { admin: "platform" } };
  await using rig = await Rig.start({
    inProcess: "services",
    services: ["api", "api"],
    env: { RIENDA_PUBLIC_URL: front.url },
    files: { "rienda.yaml": JSON.stringify({ oidc }) },
  });
  await using context = await browser.newContext({ reducedMotion: "reduce" });
  context.setDefaultTimeout(45_000);
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  const [page, tab] = [await context.newPage(), await context.newPage()];

  // Each failure has a page, from which the sign-in still leads to the address that was asked for.
  const asked = `${front.url}/tasks?status=failed`;
  await page.goto(asked);
  await follow(page, "Continue with single sign-on");
  await press(page, "Refuse");
  await sees(page, "Consent was refused");
  await follow(page, "Sign in again");
  await allow(page, "sam");
  await sees(page, "sam@example.com has no role in Rienda");
  await tab.goto(page.url());
  await sees(tab, "This sign-in is stale");
  await follow(page, "Use another account");
  await allow(page, "ana");
  await sees(page, "ana@example.com");
  expect(page.url()).toBe(asked);

  // A page on another port is of the same site, so the browser does send the cookie with its form.
  const form = `<form method="post" enctype="text/plain" action="${front.url}/v1/keys">
    <input name='{"roles":["admin"],"name":"a' value='b"}'><button>Send</button></form>`;
  let cookie = "";
  await using neighbour = await serve(({ headers }) => {
    cookie = headers.cookie;
    return { status: 200, headers: { "content-type": "text/html" }, body: form };
  });
  /** That server gets the cookie too, and can send it on with any headers. */
  async function expectCookieOpensNothing() {
    await using visit = await context.newPage();
    await visit.goto(neighbour.url);
    expect(cookie).toContain("rienda_session_");
    for (const more of [{}, { "x-rienda-console": "1" }])
      expect((await fetch(`${front.url}/v1/keys`, { headers: { cookie, ...more } })).status).toBe(401);
  }
  await expectCookieOpensNothing();
  await tab.goto(neighbour.url);
  await press(tab, "Send");
  await sees(tab, "does not come from Rienda's own pages");
  expect(await rig.api.list("/v1/keys")).toEqual([]);

  await tab.goto(`${front.url}/tools`);
  await sees(tab, "ana@example.com");
  await press(page, "Sign out");
  await sees(page, "Sign in to Rienda");
  await sees(tab, "Your session has expired, or was signed out.");

  const { id, secret } = await rig.api.post("/v1/keys", { name: "night-desk", roles: ["admin"] });
  await page.getByLabel("API key").fill(secret);
  await press(page, "Sign in");
  await sees(tab, "night-desk");
  await expectCookieOpensNothing();
  expect(await page.evaluate("JSON.stringify([document.cookie, sessionStorage])")).toBe('["",{}]');
  expect(JSON.stringify(await context.storageState())).not.toContain(secret);
  await rig.api.ok("DELETE", `/v1/keys/${id}`);
  for (const each of [page, tab]) await sees(each, "The key night-desk, which you signed in with, has been revoked.");
  expect(faults).toEqual([]);
});

test("a decision link works on a phone, behind a proxy that adds a path and hides the host", async () => {
  const links: string[] = [];
  await using chat = await serve(({ body }) => {
    links.push(JSON.parse(body).data.decisionUrl);
    return { status: 204 };
  });
  const secret = `whsec_${Buffer.alloc(24, 7).toString("base64")}`;
  const webhooks = [{ url: chat.url, secret, events: ["approval.requested"], canDecide: true }];
  await using front = await reverseProxy(() => [rig.service("api").port], "/rienda");
  await using rig = await startDesk({
    env: { RIENDA_PUBLIC_URL: front.url },
    files: { "rienda.yaml": JSON.stringify({ webhooks }) },
  });
  const task = await rig.api.post("/v1/tools/pay/calls?wait=40", { args: { amount: 50 }, metadata: { ticket: "T-7" } });
  const link = await until("the link", () => links[0]);
  expect(link).toContain(`${front.url}/v1/decisions/`);

  await using page = await browser.newPage({ viewport: PHONE });
  page.setDefaultTimeout(45_000);
  await page.goto(link);
  await sees(page, "T-7");
  await rig.api.post(`/v1/approvals/${task.waitingOn[0].id}/revision`, { args: { amount: 70 } });
  await press(page, "Approve");
  await page.getByRole("alert").waitFor();
  expect(await page.locator("del, ins").allInnerTexts()).toEqual(["50", "70"]);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(PHONE.width);
  await press(page, "Approve");
  await sees(page, "This request is approved.");
  expect(page.url()).toBe(link);
  expect(await rig.api.finished(task.id)).toMatchObject({ output: { paid: 70 } });
});
