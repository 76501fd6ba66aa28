import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { createMachine, type Machine, REDIS_8, SYSTEM } from "./rig.ts";

const CACHED = ".cache/rienda/programs/redis";
const FILL_PREFIX = `${SYSTEM}; mkdir -p "$5"; cp -R "$HOME/package" "$5/bin"`;
const WAIT_FOR_GO = 'echo installing; until [ -e "$HOME/go" ]; do sleep 0.02; done';

function machineWithPackage() {
  const machine = createMachine();
  machine.script("package/redis-server", REDIS_8);
  return machine;
}

const redisVersion = (machine: Machine) => machine.launch("redis-server", "--version");
const installs = (machine: Machine) => machine.calls().filter((call) => /create|install/.test(call));

test.each([
  { command: "redis-server", version: "Redis server v=6.2.0", accepted: true },
  { command: "redis-server", version: "Redis server v=6.0.16", accepted: false },
  { command: "redis-server", version: "Redis server v=10.0.0", accepted: true },
  { command: "valkey-server", version: "Valkey server v=8.1.1", accepted: true },
])("$version on PATH is accepted: $accepted", async ({ command, version, accepted }) => {
  const machine = createMachine();
  machine.script(`bin/${command}`, `echo "${version}"`);
  expect((await machine.launch(command, "--version").done).code).toBe(accepted ? 0 : 1);
});

test.each(["micromamba", "mamba", "conda"])("%s installs once, from conda-forge alone", async (manager) => {
  const machine = machineWithPackage();
  machine.script(`bin/${manager}`, `echo chatter; ${FILL_PREFIX}`);
  const ran = { code: 0, stdout: "Redis server v=8.0.1\n" };
  expect(await redisVersion(machine).done).toMatchObject({ ...ran, stderr: expect.stringContaining("is not on PATH") });
  expect(await redisVersion(machine).done).toMatchObject({ ...ran, stderr: "" });
  const prefix = machine.path(`${CACHED}/env`);
  expect(machine.calls()).toEqual([
    `${manager} create --yes --quiet --prefix ${prefix} --override-channels --channel conda-forge redis-server>=7`,
  ]);
});

test("a manager that fails gives way to the next", async () => {
  const machine = machineWithPackage();
  machine.script("bin/micromamba", "exit 1");
  machine.script("bin/pixi", `[ "$1" = init ] || exit 0; set -- . . . . "$4/.pixi/envs/default"; ${FILL_PREFIX}`);
  expect((await redisVersion(machine).done).code).toBe(0);
  expect(machine.calls().map((call) => call.split(" ", 2).join(" "))).toEqual([
    "micromamba create",
    "pixi init",
    "pixi add",
  ]);
});

test.each([
  { variables: ["XDG_CACHE_HOME"], folder: "XDG_CACHE_HOME/rienda" },
  { variables: ["XDG_CACHE_HOME", "RIENDA_CACHE_DIR"], folder: "RIENDA_CACHE_DIR" },
])("with $variables set, the cache is $folder", async ({ variables, folder }) => {
  const machine = machineWithPackage();
  machine.script("bin/micromamba", FILL_PREFIX);
  const env = Object.fromEntries(variables.map((name) => [name, machine.path(name)]));
  await machine.start(["infra/toolchain/run.mjs", "node", "--version"], { env }).done;
  expect(machine.exists(`${folder}/programs/redis/bin/redis-server`)).toBe(true);
});

test("a cache folder that cannot be made is named, with the setting that moves it", async () => {
  const machine = createMachine();
  machine.write(".cache", "a file");
  const { code, stderr } = await redisVersion(machine).done;
  expect(code).toBe(1);
  expect(stderr).toMatch(/Cannot write to .*\.cache\/rienda.*RIENDA_CACHE_DIR/);
});

test("the programs that come with a package do not hide the user's own", async () => {
  const machine = machineWithPackage();
  machine.script("bin/micromamba", FILL_PREFIX);
  machine.script("package/openssl", "echo packaged");
  machine.script("bin/openssl", "echo own");
  machine.script("bin/redis-server", 'echo "Redis server v=5.0.0"');
  const { stdout } = await machine.launch("/bin/sh", "-c", "openssl; redis-server").done;
  expect(stdout).toBe("own\nRedis server v=8.0.1\n");
});

test.each(["SIGINT", "SIGKILL"] as const)("an install cut short by %s is done again", async (signal) => {
  const machine = machineWithPackage();
  machine.script("bin/micromamba", `${FILL_PREFIX}; ${WAIT_FOR_GO}`);
  machine.script("bin/conda", FILL_PREFIX);
  const first = redisVersion(machine);
  await first.prints("installing");
  first.child.kill(signal);
  expect(await first.done).toMatchObject({ signal, stdout: "" });
  machine.write("go", "");
  expect((await redisVersion(machine).done).code).toBe(0);
  expect(installs(machine).map((call) => call.split(" ")[0])).toEqual(["micromamba", "micromamba"]);
});

test("launchers that start together share one install", async () => {
  const machine = machineWithPackage();
  machine.script("bin/micromamba", `${FILL_PREFIX}; ${WAIT_FOR_GO}`);
  const first = redisVersion(machine);
  await first.prints("installing");
  const others = [redisVersion(machine), redisVersion(machine)];
  for (const other of others) await other.prints(`Waiting for process ${first.child.pid}`);
  machine.write("go", "");
  for (const { done } of [first, ...others]) expect((await done).code).toBe(0);
  expect(installs(machine)).toHaveLength(1);
});

test("a damaged cache is repaired", async () => {
  const machine = machineWithPackage();
  machine.script("bin/micromamba", FILL_PREFIX);
  await redisVersion(machine).done;
  rmSync(machine.path(`${CACHED}/env`), { recursive: true });
  expect((await redisVersion(machine).done).code).toBe(0);
});

function machineWithApt(candidate: string, install: string) {
  const machine = machineWithPackage();
  machine.script("bin/sudo", '[ "$1" = -n ] || exec "$@"');
  machine.script("bin/apt-cache", `[ -e "$HOME/lists" ] && echo "  Candidate: ${candidate}"`);
  machine.script("bin/apt-get", `if [ "$1" = update ]; then : > "$HOME/lists"; else ${install}; fi`);
  return machine;
}

test("without a conda manager, the system's package manager installs it", async () => {
  const machine = machineWithApt("5:7.0.15-1", `${SYSTEM} cp "$HOME/package/redis-server" "$HOME/bin"`);
  expect((await redisVersion(machine).done).code).toBe(0);
  expect(machine.calls()).toContain("apt-get install -y redis-server");
});

test("two programs are installed in turn, since the system's manager refuses to run twice at once", async () => {
  const install = `${SYSTEM}; mkdir "$HOME/busy" || exit 100; ${WAIT_FOR_GO}; rmdir "$HOME/busy"; : > "$HOME/got-$3"`;
  const machine = machineWithApt("1.0.0", install);
  const script = `const { installFromSystem } = await import("./infra/toolchain/system.mjs");
    await installFromSystem({ label: "It", system: { "apt-get": [process.argv[1]] } });`;
  const first = machine.start(["--input-type=module", "-e", script, "one"]);
  await first.prints("installing");
  const second = machine.start(["--input-type=module", "-e", script, "two"]);
  await second.prints(`Waiting for process ${first.child.pid}`);
  machine.write("go", "");
  await Promise.all([first.done, second.done]);
  expect([machine.exists("got-one"), machine.exists("got-two")]).toEqual([true, true]);
});

test("a system package that is too old is left alone", async () => {
  const machine = machineWithApt("5:6.0.16-1", "exit 0");
  expect((await redisVersion(machine).done).code).toBe(1);
  expect(installs(machine)).toEqual([]);
});

test("a system install that fails is printed for the user to run", async () => {
  const { code, stderr } = await redisVersion(machineWithApt("5:7.0.15-1", "exit 100")).done;
  expect(code).toBe(1);
  expect(stderr).toMatch(/try again:\n {2}(sudo )?apt-get install -y redis-server\n$/);
});

test("with no package manager, it prints a command and runs nothing", async () => {
  const result = await createMachine().launch("node", "--version").done;
  expect(result).toMatchObject({ code: 1, stdout: "" });
  expect(result.stderr).toContain('pixi global install "redis-server>=7"');
});
