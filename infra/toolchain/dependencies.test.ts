import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { createReadyMachine, LOCKED } from "./rig.ts";

const NPM_CI = "npm ci --include=dev --include=optional --no-audit";
const binary = (os: string) => ({ "node_modules/binding": { optional: true, os: [os], cpu: [process.arch] } });
const workspace = (resolved: string) => ({ ...LOCKED, "node_modules/@rienda/core": { link: true, resolved } });

test.each([
  { rule: "the user's own install counts", wanted: LOCKED, installed: LOCKED, calls: [] },
  {
    rule: "another platform's binary may be absent",
    wanted: binary("aix"),
    installed: LOCKED,
    calls: [],
  },
  { rule: "this platform's binary may not", wanted: binary(process.platform), installed: LOCKED, calls: [NPM_CI] },
  {
    rule: "another version is replaced",
    wanted: { "node_modules/zod": { version: "4.0.1" } },
    installed: LOCKED,
    calls: [NPM_CI],
  },
  { rule: "a new workspace is linked", wanted: workspace("packages/core"), installed: LOCKED, calls: [NPM_CI] },
  { rule: "a moved workspace is linked again", wanted: workspace("a"), installed: workspace("b"), calls: [NPM_CI] },
])("$rule", async ({ wanted, installed, calls }) => {
  const machine = createReadyMachine();
  machine.script("bin/npm", "echo chatter");
  machine.write("project/package-lock.json", JSON.stringify({ packages: wanted }));
  machine.write("project/node_modules/.package-lock.json", JSON.stringify({ packages: installed }));
  expect(await machine.launch("node", "--print", "1").done).toMatchObject({ code: 0, stdout: "1\n" });
  expect(machine.calls()).toEqual(calls);
});

test("when npm ci fails on a fresh clone, the command does not run", async () => {
  const machine = createReadyMachine();
  machine.script("bin/npm", "exit 7");
  rmSync(machine.path("project/node_modules"), { recursive: true });
  const result = await machine.launch("node", "--print", "1").done;
  expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("npm ci failed") });
});
