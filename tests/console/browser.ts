import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type Browser, chromium } from "playwright-core";
import { ensureProgram } from "../../infra/toolchain/index.mjs";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 740 };

/** Costs little when Turborepo's cache is current. */
export async function buildConsole(): Promise<void> {
  await promisify(execFile)("npm", ["run", "build"], { cwd: ROOT });
}

export async function launchChromium(): Promise<Browser> {
  const executablePath =
    process.env.RIENDA_CHROMIUM ||
    (await ensureProgram({
      id: "chromium",
      label: "Chromium",
      commands: ["chromium", "chromium-browser", "google-chrome"],
      conda: "chromium",
      system: { "apt-get": ["chromium"], dnf: ["chromium"], pacman: ["chromium"] },
    }));
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
