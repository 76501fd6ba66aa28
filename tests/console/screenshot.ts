import { fileURLToPath } from "node:url";
import { buildConsole, launchChromium } from "./browser.ts";
import { proposeLateRefund, startDesk } from "./desk.ts";

const path = fileURLToPath(new URL("../../docs/console.png", import.meta.url));

await buildConsole();
await using rig = await startDesk();
await using browser = await launchChromium();
await proposeLateRefund(rig);

const page = await browser.newPage({ viewport: { width: 1200, height: 640 }, deviceScaleFactor: 1.5 });
await page.goto(`${rig.api.url}/#key=${rig.api.key}`);
await page.getByRole("button", { name: "Approve" }).waitFor();
await page.evaluate("document.fonts.ready");
await page.screenshot({ path });
console.log(`Wrote ${path}`);
