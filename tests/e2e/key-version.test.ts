import { chmodSync } from "node:fs";
import { join } from "node:path";
import { Rig, until } from "@rienda/testing";
import { describe, expect, test } from "vitest";
import { dump } from "../formats/dump.ts";
import { deploy, OPTIONS, pay, python, SIGNED, typescript, withVariables } from "./keyed-tools.ts";
import { callTool, PROBE, runsOf, useRig } from "./workbench.ts";

let rig: Rig;
useRig(OPTIONS, (started) => {
  rig = started;
});

test.each([
  {
    tool: "flagged",
    key: 'process.env.KEY_FORM === "padded" ? invoice.padStart(4, "0") : invoice',
    before: "KEY_FORM=plain",
    after: "KEY_FORM=padded",
  },
  { tool: "signed", key: SIGNED, before: "INVOICE_SECRET=first-secret", after: "INVOICE_SECRET=second-secret" },
  { tool: "dated", key: "invoice + new Date(0).toDateString()", before: "TZ=UTC", after: "TZ=America/Lima" },
  { tool: "local", key: "invoice + (1.5).toLocaleString()", before: "LC_ALL=en_US.UTF-8", after: "LC_ALL=de_DE.UTF-8" },
])("a new form is noticed if it comes from the variable $after", async ({ tool, key, before, after }) => {
  await deploy(rig, { [`tools/${tool}.mjs`]: withVariables(key), ".env": before });
  const first = await pay(rig, tool, "19");
  await deploy(rig, { ".env": after });
  expect(await pay(rig, tool, "19")).toEqual({ repeats: first.made });
});

test.each([
  { tool: "reloaded", apply: () => rig.service("tool-worker").reload() },
  { tool: "relaunched", apply: () => callTool(rig, "relaunched", { invoice: "exit" }) },
])("a new form is noticed if it comes from a dependency, once the tool is $tool", async ({ tool, apply }) => {
  const install = (body: string) => ({
    "node_modules/slug/index.js": `module.exports = (text) => ${body};`,
    "pnpm-lock.yaml": `packages: { slug: { integrity: "${btoa(body)}" } }`,
  });
  const source = typescript("slug(invoice)").replace(
    "() =>",
    '({ invoice }) => invoice === "exit" ? process.exit(1) :',
  );
  await deploy(rig, { ...install("text"), [`tools/${tool}.mjs`]: `import slug from "slug";\n${source}` });
  const first = await pay(rig, tool, "D/1");
  rig.project.write(install('text.replace("/", "-")'));
  await apply();
  expect(await pay(rig, tool, "D/1")).toEqual({ repeats: first.made });
});

test("a Python key that depends on the order of a set is the same in each process", async () => {
  const source = python('"".join(set(invoice))').replaceAll("wire", "jumble");
  await deploy(rig, { "tools/jumble.py": source.replace('return "paid"', "import os; os._exit(1)") });
  const invoice = "abcdefghijklmnop";
  const { id } = await callTool(rig, "jumble", { invoice, why: "first" });
  const again = await callTool(rig, "jumble", { invoice, why: "again" });
  expect([await rig.api.effects(id), await rig.api.effects(again.id)]).toMatchObject([[{ status: "in_doubt" }], []]);
});

test.each([
  { cause: "a new Python", change: "sys.hexversion += 256" },
  { cause: "the machine's time zone", change: 'os.environ["TZ"] = "XYZ+5"; time.tzset()' },
])("a new form is noticed if it comes from $cause, once the tool is relaunched", async ({ change }) => {
  await using own = await Rig.start(OPTIONS);
  own.project.write({
    ".venv/bin/python": '#!/bin/sh\nPYTHONPATH=.venv exec python3 "$@"',
    "tools/wire.py": `import os, sys, time\n${python('f"{sys.hexversion} {time.ctime(0)} {invoice}"').replace('"paid"', "os._exit(1)")}`,
  });
  chmodSync(join(own.project.path, ".venv/bin/python"), 0o755);
  await own.service("tool-worker").reload();
  const [first] = await own.api.effects((await callTool(own, "wire", { invoice: "I-1", why: "first" })).id);
  own.project.write({ ".venv/sitecustomize.py": `import os, sys, time; ${change}` });
  const again = await callTool(own, "wire", { invoice: "I-1", why: "again" });
  expect(again.waitingOn).toMatchObject([{ type: "approval" }]);
  expect((await own.api.pendingApproval(again.id)).similarTo).toBe(first.id);
});

describe("a keyed tool that has a secret", () => {
  const files = { ...OPTIONS.files, "tools/pay.mjs": withVariables(SIGNED), ".env": "INVOICE_SECRET=first-secret" };

  test("has the same stored version after a restart, and another under another signing key", async () => {
    await using own = await Rig.start({ ...OPTIONS, store: "redis", files });
    async function versionsAfterRestart(env: Record<string, string>) {
      for (const name of ["api", "tool-worker"] as const) {
        await own.remove(own.service(name));
        await own.add(name, { env });
      }
      await callTool(own, "pay", { invoice: crypto.randomUUID() });
      return (await dump(own.redis.client)).filter(([, key]) => key.includes("rekeyed-through")).length;
    }
    const other = { RIENDA_SIGNING_KEY: btoa("k".repeat(32)) };
    expect([await versionsAfterRestart({}), await versionsAfterRestart({})]).toEqual([1, 1]);
    // So the store and the project together are not enough to test a guess at the secret.
    expect(await versionsAfterRestart(other)).toBe(2);
  });

  test("waits in a new worker until an API runs, while one with no secret goes on", async () => {
    const plain = typescript("invoice").replace('() => "paid"', '(args, ctx) => record("plain", args, ctx)');
    await using own = await Rig.start({
      ...OPTIONS,
      files: { ...files, ...PROBE, "tools/plain.mjs": `import { record } from "./_probe.js";\n${plain}` },
    });
    await own.service("tool-worker").stop();
    const start = (tool: string) => own.api.post(`/v1/tools/${tool}/calls`, { args: { invoice: tool } });
    const [waiting, going] = [await start("pay"), await start("plain")];
    await own.service("api").stop();
    await own.service("tool-worker").restart();
    await until("the wait", () => own.logs.includes("waits for the API") && runsOf(own, going.id)[0]);
    await own.service("api").restart();
    expect((await own.api.finished(waiting.id)).output).toBe("paid");
  });
});
