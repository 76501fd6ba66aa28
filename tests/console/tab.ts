// One rig and one browser tab for a whole test file. A worker runs its files in turn, so these bindings have one user at a time.
import { readFileSync } from "node:fs";
import { SESSION_PATH } from "@rienda/protocol/session";
import type { Rig } from "@rienda/testing";
import type { Browser, Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect, vi } from "vitest";
import { BROWSER_TEST_MS, DESKTOP, launchChromium, PHONE } from "./browser.ts";

const AXE = readFileSync(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8");
/** Sifted in the page, because axe's whole report is slow to bring out of it. */
const SERIOUS_VIOLATIONS = `axe.run({ resultTypes: ["violations"], preload: false, reporter: "no-passes" }).then(({ violations }) =>
  violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => id + ": " + html + " " + (failureSummary ?? ""))))`;

export let rig: Rig;
export let page: Page;
/** The key that the loaded console is known to be signed in with. */
let holder: string | undefined;

/** Fails a test on a crash, a breach of the content security policy, or a request to another host. */
export function useTab(start: () => Promise<Rig>): void {
  let browser: Browser | undefined;
  let started: Rig | undefined;
  const faults: string[] = [];
  holder = undefined;
  vi.setConfig({ testTimeout: BROWSER_TEST_MS });
  // The first run may have to install Chromium.
  beforeAll(async () => {
    const starting = start().then((ready) => (started = ready));
    [rig, browser] = await Promise.all([starting, launchChromium()]);
    page = await browser.newPage({ reducedMotion: "reduce" });
    page.setDefaultTimeout(45_000);
    page.on("dialog", (dialog) => dialog.accept());
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on(
      "request",
      (request) =>
        /^http/.test(request.url()) && new URL(request.url()).origin !== rig.api.url && faults.push(request.url()),
    );
  }, 900_000);
  beforeEach(async ({ onTestFailed }) => {
    // A time-out names only what was missing.
    onTestFailed(async () => console.log(`${page.url()} showed:\n${await page.locator("body").ariaSnapshot()}`));
    await page.setViewportSize(DESKTOP);
    await page.emulateMedia({ colorScheme: "light" });
  });
  afterEach(() => expect([...faults.splice(0), ...rig.model.refusals]).toEqual([]));
  afterAll(() => Promise.all([browser?.close(), started?.[Symbol.asyncDispose]()]));
}

/** Goes to an address as the holder of this key. A load costs a second or two, so it is done only for a new holder. */
export async function open(path: string, key = rig.api.key): Promise<void> {
  if (holder === key) return page.evaluate(`history.pushState(null, "", ${JSON.stringify(path)})`);
  const headers = { authorization: `Bearer ${key}` };
  await page.request.post(rig.api.url + SESSION_PATH, { headers, failOnStatusCode: true });
  await visit(path);
  holder = key;
}

/** Loads an address with whatever session the browser has. */
export async function visit(path: string): Promise<void> {
  holder = undefined;
  await page.goto(rig.api.url + path);
}

export async function keyFor(name: string, roles: string[]): Promise<string> {
  return (await rig.api.post<{ secret: string }>("/v1/keys", { name, roles })).secret;
}

export function cardOf(task: { id: string }): Locator {
  return page.locator("article").filter({ hasText: task.id });
}

export function press(within: Page | Locator, name: string): Promise<void> {
  return within.getByRole("button", { name, exact: true }).click();
}

export function sees(within: Page | Locator, text: string | RegExp): Promise<void> {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function downloaded(button: string): Promise<string> {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return readFileSync(await download.path(), "utf8");
}

/** Runs axe on a dark phone, where the page must not scroll sideways either, and on a light desktop. */
export async function expectAccessible(): Promise<void> {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(AXE);
  for (const [colorScheme, viewport] of [
    ["dark", PHONE],
    ["light", DESKTOP],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    await page.locator(`html[data-mantine-color-scheme=${colorScheme}]`).waitFor();
    await expect.poll(() => page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(viewport.width);
    await expect.poll(() => page.evaluate("document.getAnimations().length")).toBe(0);
    expect(await page.evaluate(SERIOUS_VIOLATIONS)).toEqual([]);
  }
}
