import { expect, test } from "vitest";
import { createReadyMachine, type Machine } from "./rig.ts";

/** Reports every signal that it gets, and finishes shutting down when a line arrives on stdin. */
const SERVER = `
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => console.log("got " + signal));
  process.stdin.once("data", () => process.exit(3));
  console.log("ready");`;

test("the command gets its arguments, the project's tools and its exit code, with nothing added", async () => {
  const machine = createReadyMachine();
  machine.script("bin/tool", "echo global");
  machine.script("project/node_modules/.bin/tool", 'echo "$1|$2|$TURBO_TELEMETRY_DISABLED"; exit 42');
  const result = await machine.launch("tool", "a b", "$HOME").done;
  expect(result).toEqual({ code: 42, signal: null, stdout: "a b|$HOME|1\n", stderr: "" });
});

test("an older node on PATH does not reach the command", async () => {
  const machine = createReadyMachine();
  machine.script("bin/node", "echo v20.0.0");
  expect((await machine.launch("node", "--version").done).stdout).toBe(`${process.version}\n`);
});

test.each([
  { command: [], message: "Usage:" },
  { command: ["no-such-tool"], message: 'Cannot run "no-such-tool"' },
])("$command fails with a reason", async ({ command, message }) => {
  const result = await createReadyMachine().launch(...command).done;
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"] as const)("%s is passed on, and the launcher waits", async (signal) => {
  const run = createReadyMachine().launch("node", "--eval", SERVER);
  await run.prints("ready");
  run.child.kill(signal);
  await run.prints(`got ${signal}`);
  run.child.stdin.end("\n");
  expect(await run.done).toMatchObject({ code: 3, stdout: `ready\ngot ${signal}\n` });
});

test("a command that dies of a signal ends the launcher the same way", async () => {
  expect((await createReadyMachine().launch("/bin/sh", "-c", "kill $$").done).signal).toBe("SIGTERM");
});

test("kill -9 on the launcher asks the command to stop", async () => {
  const server = `setInterval(() => {}, 1000); ${SERVER}; process.on("SIGTERM", () => process.exit())`;
  const run = createReadyMachine().launch("node", "--eval", server);
  await run.prints("ready");
  run.child.kill("SIGKILL");
  expect((await run.done).stdout).toBe("ready\ngot SIGTERM\n");
});

function startCli(machine: Machine, { main, node }: { main: string; node: 20 | 24 }) {
  machine.write("project/packages/cli/src/main.ts", main);
  // Node 20 is played by this Node under another version number, which a re-executed process does not inherit.
  machine.write("as-20.cjs", 'Object.defineProperty(process, "version", { value: "v20.0.0" }); process.execArgv = [];');
  machine.script("bin/node", `exec "${process.execPath}" "$@"`);
  machine.script("bin/redis-server", "exit 1");
  return machine.start([...(node === 20 ? ["--require", machine.path("as-20.cjs")] : []), "bin/rienda.mjs", "a b"]);
}

test.each([
  { node: 24, field: "pid" },
  { node: 20, field: "ppid" },
] as const)("on Node $node the CLI needs no Redis, and its $field is the one started", async ({ node, field }) => {
  const main = `const id: number = process.${field}; console.log(id, process.argv[2]); process.exitCode = 5;`;
  const run = startCli(createReadyMachine(), { main, node });
  expect(await run.done).toMatchObject({ code: 5, stdout: `${run.child.pid} a b\n` });
});

test("on Node 20, kill -9 also ends a CLI that is too busy to notice", async () => {
  const main = 'console.log("ready"); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120_000);';
  const run = startCli(createReadyMachine(), { main, node: 20 });
  await run.prints("ready");
  run.child.kill("SIGKILL");
  expect((await run.done).signal).toBe("SIGKILL");
});
