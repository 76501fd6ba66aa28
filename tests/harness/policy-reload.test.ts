import { call, calls, Harness, LocalService, runRienda, SERVICES } from "@rienda/testing";
import { expect, test } from "vitest";
import { BASIC_PROJECT, callTool, toolsRun } from "../e2e/workbench.ts";
import { clientOf } from "./bank.ts";

const DENY = "rules: [{ tool: ping, decision: deny }]";

test("no edit takes a rule away in silence", async () => {
  await using harness = await Harness.start({
    files: { ...BASIC_PROJECT, "policy.yaml": "# To come.\n", "tools/broken.ts": "export default {" },
  });
  const worker = harness.service("tool-worker");
  let seen = 0;
  /** What the worker has said of the policy since the last look, and whether `ping` runs now. */
  async function look() {
    const lines = worker.log.split("\n").filter((line) => line.includes("The policy needs attention"));
    const warnings = lines.slice(seen).map((line) => JSON.parse(line));
    seen = lines.length;
    const { id } = await harness.api.run({
      agent: "worker",
      input: harness.model.script(calls(call("ping", {}))).input,
    });
    return {
      runs: toolsRun(harness, id).length > 0,
      warnings: warnings.map(({ level, reason }) => `${level} ${reason}`),
    };
  }
  async function reloadWith(policy: string | null) {
    if (policy === null) harness.project.remove("policy.yaml");
    else harness.project.write({ "policy.yaml": policy });
    await worker.reload();
    return look();
  }
  const warning = (pattern: RegExp) => [expect.stringMatching(new RegExp(`^warn policy.yaml.*${pattern.source}`))];

  expect(await look()).toEqual({ runs: true, warnings: warning(/empty, so no rule.*`rules: \[]`/) });
  expect(await reloadWith(DENY)).toEqual({ runs: false, warnings: [] });
  for (const empty of ["", `# ${DENY}\n`, "rules:\n"])
    expect(await reloadWith(empty)).toEqual({ runs: false, warnings: warning(/last good policy stays.*`rules: \[]`/) });
  expect(await reloadWith("rules: []")).toEqual({ runs: true, warnings: [] });

  const mistyped = 'rules: [{ tool: ["pimg*", broken], decision: deny }]';
  expect(await reloadWith(mistyped)).toEqual({ runs: true, warnings: warning(/"pimg\*" matches no tool.*"ping"/) });
  expect(await reloadWith(mistyped)).toEqual({ runs: true, warnings: [] });

  await reloadWith(DENY);
  expect(await reloadWith(null)).toEqual({ runs: false, warnings: warning(/missing, so the last good policy stays/) });
});

test("a deny whose name is misspelt, or whose tool is renamed, is refused like a broken file", async () => {
  await using harness = await Harness.start({ files: { ...BASIC_PROJECT, "policy.yaml": DENY } });
  const { project, api } = harness;
  const worker = harness.service("tool-worker");
  project.write({ "policy.yaml": DENY.replace("ping", "pimg") });
  await worker.reload();
  expect(worker.log).toMatch(/pimg.* matches no tool.*the last good version stays/);
  expect((await callTool(harness, "ping")).error?.code).toBe("denied");

  project.write({ "policy.yaml": DENY, "tools/poke.ts": project.read("tools/ping.ts") });
  project.remove("tools/ping.ts");
  await worker.reload();
  expect((await api.send("POST", "/v1/tools/poke/calls", { args: {} })).status).toBe(404);
  await expect(worker.restart()).rejects.toThrow(/"ping" matches no tool/);
});

test.each([
  { env: undefined, clause: "rules: [{ tool: ping, env: prodution, decision: deny }]" },
  { env: undefined, clause: "rules: [{ tool: ping, env: [staging, prod], decision: ask }]" },
  { env: undefined, clause: "limits: [{ tool: ping, env: Production, max: 1, window: 1h }]" },
  { env: undefined, clause: `rules: [{ tool: ping, when: 'has(args.x) || env == "prod"', decision: deny }]` },
  { env: "prod", clause: "rules: [{ tool: ping, env: production, decision: deny }]" },
])("with RIENDA_ENV $env, a worker refuses $clause", async ({ env, clause }) => {
  await using harness = await Harness.start({ files: BASIC_PROJECT, env: env ? { RIENDA_ENV: env } : {} });
  harness.project.write({ "policy.yaml": clause });
  const cause = `policy.yaml:1: .* RIENDA_ENV is "${env ?? "production"}"`;
  await expect(harness.service("tool-worker").restart()).rejects.toThrow(new RegExp(cause));
});

test("a worker that lacks RIENDA_ENV refuses a policy that stops calls in an environment of the project's naming", async () => {
  await using harness = await Harness.start({ files: BASIC_PROJECT });
  harness.project.write({ "policy.yaml": "rules: [{ tool: ping, env: live, decision: deny }]" });
  const worker = harness.service("tool-worker");
  await expect(worker.restart()).rejects.toThrow(/policy.yaml:1: .*"live".*RIENDA_ENV is not set/);
  harness.env.RIENDA_ENV = "live";
  await worker.restart();
  expect((await callTool(harness, "ping")).error?.code).toBe("denied");
});

test("a worker that lacks RIENDA_ENV does not start where the policy has been applied under another", async () => {
  const files = { ...BASIC_PROJECT, "policy.yaml": 'rules: [{ tool: ping, env: "stag*", decision: deny }]' };
  await using harness = await Harness.start({ files, env: { RIENDA_ENV: "staging" } });
  const worker = harness.service("tool-worker");
  delete harness.env.RIENDA_ENV;
  await expect(worker.restart()).rejects.toThrow(/policy.yaml:1: .*"staging".*RIENDA_ENV is not set/);
  harness.env.RIENDA_ENV = "production";
  await worker.restart();
  expect((await callTool(harness, "ping")).output).toBe("pong");
});

test("a worker does not start without the policy that the store has had, until `rules: []` says so", async () => {
  await using harness = await Harness.start({ files: { ...BASIC_PROJECT, "policy.yaml": DENY } });
  const worker = harness.service("tool-worker");
  const refusal = (presence: string) => ({
    message: expect.stringContaining(`policy.yaml: The file is ${presence}, but this store has been used with one`),
    remedy: expect.stringContaining("`rules: []`"),
  });
  harness.project.remove("policy.yaml");
  await expect(worker.restart()).rejects.toMatchObject(refusal("missing"));
  harness.project.write({ "policy.yaml": "" });
  await expect(worker.restart()).rejects.toMatchObject(refusal("empty"));
  harness.project.write({ "policy.yaml": "rules: []" });
  await worker.restart();
  expect(worker.isReady).toBe(true);
});

test.each([
  ["missing", null],
  ["empty", "# quotas: []\n"],
])("with rienda.yaml %s, no service reloads or starts, until `{}` says so", async (presence, text) => {
  await using harness = await Harness.start({ files: { "rienda.yaml": "quotas: [{ running: 3 }]" } });
  const quotas = () => clientOf(harness.api).quotas.all();
  if (text === null) harness.project.remove("rienda.yaml");
  else harness.project.write({ "rienda.yaml": text });
  const cause = `rienda.yaml: The file is ${presence}`;
  for (const service of SERVICES.map((name) => harness.service(name))) {
    await service.reload();
    expect(service.log).toMatch(new RegExp(`${cause}.*the last good version stays`));
    expect(await quotas()).toMatchObject([{ running: 3 }]);
  }
  for (const name of SERVICES) await expect(harness.service(name).restart()).rejects.toThrow(cause);

  harness.project.write({ "rienda.yaml": "{}" });
  await harness.restartEverything();
  expect(await quotas()).toEqual([]);
});

test("files that never set anything can be deleted", async () => {
  await using harness = await Harness.start({ files: { "rienda.yaml": "{}", "policy.yaml": "rules: []" } });
  for (const file of ["rienda.yaml", "policy.yaml"]) harness.project.remove(file);
  await harness.restartEverything();
  expect(await clientOf(harness.api).policy()).toEqual({ versions: [{ version: "none", workers: 1 }] });
});

test("workers that apply different policies show, until all have the same", async () => {
  await using harness = await Harness.start({ files: { ...BASIC_PROJECT, "policy.yaml": DENY } });
  const { project, env: variables, adapter, api } = harness;
  const second = new LocalService("tool-worker", () => ({
    project: project.path,
    variables,
    adapter,
    hasLocalTools: true,
  }));
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => second.stop());
  await second.restart();
  const versions = async () => (await clientOf(api).policy()).versions;
  const [before] = await versions();
  expect(before).toEqual({ version: expect.stringMatching(/^[0-9a-f]{16}$/), workers: 2 });

  project.write({ "policy.yaml": "rules: []" });
  await second.reload();
  expect(await versions()).toMatchObject([{ workers: 1 }, { workers: 1 }]);
  expect((await api.get("/v1/overview")).policies).toEqual(await versions());
  const env = { RIENDA_URL: api.url, RIENDA_API_KEY: variables.RIENDA_ADMIN_KEY };
  expect(await runRienda(["policy", "status"], { env })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(new RegExp(`${before.version} +1\\n[^]*different policies`)),
  });

  await harness.service("tool-worker").reload();
  expect(await versions()).toEqual([{ version: expect.not.stringContaining(before.version), workers: 2 }]);
  await second.stop();
  expect(await versions()).toMatchObject([{ workers: 1 }]);
});
