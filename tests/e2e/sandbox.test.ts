import { existsSync, mkdirSync, mkdtempDisposableSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Folder, Rig, runRienda, serve } from "@rienda/testing";
import { expect, test } from "vitest";
import { ensureProgram } from "../../infra/toolchain/index.mjs";
import { callTool } from "./workbench.ts";

const BUBBLEWRAP = {
  id: "bubblewrap",
  label: "bubblewrap",
  commands: ["bwrap"],
  conda: "bubblewrap",
  system: { "apt-get": ["bubblewrap"], dnf: ["bubblewrap"], pacman: ["bubblewrap"] },
};

const prober = `import { readFileSync, statSync, writeFileSync } from "node:fs";
const can = async (act) => { try { await act(); return true; } catch { return false; } };
export default { description: "Tries things.", effect: "read", inputSchema: { type: "object" }, execute: async ({ url, pid }) => ({
  readEnv: await can(() => readFileSync(".env")),
  readState: await can(() => readFileSync(".rienda/admin-key")),
  readCloud: await can(() => readFileSync(process.env.HOME + "/.aws/credentials")),
  readNetrc: await can(() => readFileSync(process.env.HOME + "/.netrc", "utf8").match(/password/)[0]),
  readData: await can(() => readFileSync("data.txt")),
  writeOut: await can(() => writeFileSync("out/made.txt", "made")),
  writeCode: await can(() => writeFileSync("tools/_planted.js", "")),
  seeWorker: await can(() => process.kill(pid, 0)),
  seeRun: await can(() => statSync("/run/lock")),
  network: await can(() => fetch(url)),
}) };`;

test.runIf(process.platform === "linux")(
  "a sandboxed tool sees no secrets, writes only where allowed, and has no network unless given it",
  async () => {
    const PATH = `${process.env.PATH}:${dirname(await ensureProgram(BUBBLEWRAP))}`;
    await using outside = await serve(() => ({ status: 200 }));
    // Not under /tmp, which a sandbox hides anyway.
    using home = mkdtempDisposableSync("/var/tmp/rienda-home-");
    mkdirSync(join(home.path, ".aws"));
    for (const file of [".aws/credentials", ".netrc"]) writeFileSync(join(home.path, file), "password");
    await using rig = await Rig.start({
      inProcess: "services",
      processes: ["tool-worker"],
      env: { PATH, HOME: home.path },
      files: {
        ".env": "SECRET=1",
        ".rienda/admin-key": "key",
        "data.txt": "data",
        ...Object.fromEntries(["free", "boxed", "online", "greedy"].map((name) => [`tools/${name}.js`, prober])),
        "tools/snake.py": `import os\nschema = {"name": "snake", "description": "Looks.", "effect": "read", "parameters": {}}\ndef snake(): return [os.path.exists(name) for name in (".env", "data.txt")]`,
        "rienda.yaml": `tools:
  boxed: { sandbox: { network: false, writable: [out] } }
  online: { sandbox: { network: true } }
  snake: { sandbox: true }
  greedy: { sandbox: { writable: [.] } }`,
      },
    });
    // As editors save: the file is replaced, while the runners are up.
    rig.project.write({ "new.env": "SECRET=2" });
    renameSync(join(rig.project.path, "new.env"), join(rig.project.path, ".env"));

    const able = async (name: string) => {
      const { output } = await callTool(rig, name, {
        url: outside.url,
        pid: rig.service("tool-worker").child.process.pid,
      });
      return Object.keys(output).filter((act) => output[act]);
    };
    expect(await able("boxed")).toEqual(["readData", "writeOut"]);
    expect(rig.project.read("out/made.txt")).toBe("made");
    expect(await able("online")).toEqual(["readData", "network"]);
    expect(await able("free")).toHaveLength(existsSync("/run/lock") ? 10 : 9);
    expect((await callTool(rig, "snake")).output).toEqual([false, true]);
    expect((await rig.api.get("/v1/tools")).errors).toMatchObject([
      { file: "tools/greedy.js", message: expect.stringContaining("whole project") },
    ]);
  },
);

test("without bubblewrap a sandboxed tool is not even loaded, and a file cannot sandbox itself", async () => {
  using project = new Folder({
    "tools/boxed.js": 'import { writeFileSync } from "node:fs"; writeFileSync("ran", "");',
    "tools/hopeful.js": "export default { inputSchema: {}, execute() {},\nsandbox: { network: false } };",
    "rienda.yaml": "tools:\n  boxed: { sandbox: { network: false } }",
  });
  const { code, stdout } = await runRienda(["check"], { cwd: project.path, env: { PATH: project.path } });
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /boxed.js: .*bubblewrap \(bwrap\) is not on PATH.*\n.*hopeful.js:2: A file cannot sandbox itself/,
  );
  expect(() => project.read("ran")).toThrow("ENOENT");
});
