import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

const LOG = new URL("../../packages/telemetry/src/log.ts", import.meta.url).href;

test.each([
  ["exits at once", "process.exit(3)"],
  ["dies of an exception", "throw new Error('A bug.')"],
  ["has nothing left to do", ""],
])("lines that are still being gathered are written, in order, by a process that %s", (_, ending) => {
  const program = `const log = (await import("${LOG}")).createLogger("api", "info");
    for (let line = 0; line < 50; line++) log.info({ line }, "Logged.");
    ${ending}`;
  const { stdout } = spawnSync(process.execPath, ["--input-type=module", "--eval", program], { encoding: "utf8" });
  const lines = stdout.split("\n").filter(Boolean);
  expect(lines.map((text) => JSON.parse(text).line)).toEqual(Array.from({ length: 50 }, (_, line) => line));
});
