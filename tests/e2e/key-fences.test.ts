import { createHmac } from "node:crypto";
import { Folder, type Rig, until } from "@rienda/testing";
import { describe, expect, test } from "vitest";
import { OPTIONS, pay, SIGNED, typescript, withVariables } from "./keyed-tools.ts";
import { PROBE, runsOf, tool, useRig } from "./workbench.ts";

let rig: Rig;
useRig(OPTIONS, (started) => {
  rig = started;
});

describe("in a rolling deploy", () => {
  const block = tool(`effect: "read", inputSchema: z.object({ name: z.string() }),
    execute: (args, ctx) => (record("block", args, ctx), released(args.name))`);

  /** Replaces the workers with one that has so many slots. `addNewer` starts a second, on a changed copy of the project. */
  async function startOlder(files: Record<string, string>, changes: Record<string, string>, slots = 1) {
    const env = { RIENDA_CONCURRENCY: String(slots) };
    rig.project.write({ ...PROBE, "tools/block.ts": block, ...files });
    rig.project.remove("runs.jsonl");
    const newer = new Folder(changes, rig.project.path);
    for (const worker of rig.replicas.filter(({ name }) => name === "tool-worker")) await rig.remove(worker);
    await rig.add("tool-worker", { env });
    const addNewer = () => rig.add("tool-worker", { env, args: ["--project", newer.path] });
    return Object.assign(newer, { addNewer });
  }

  /** Fills the only slot of the worker that is free, and gives a function that frees it again. */
  async function occupy(project: Folder) {
    const name = crypto.randomUUID();
    const { id } = await rig.api.post("/v1/tools/block/calls", { args: { name } });
    await until("the block", () => runsOf({ project }, id)[0]);
    return () => project.write({ [name]: "" });
  }

  test.each([
    { tool: "send", key: "'invoice:' + invoice", agreed: "I-0", differing: ["I-1", "I-2"] },
    { tool: "post", key: 'invoice.padStart(4, "0")', agreed: "1000", differing: ["17", "18"] },
  ])("each version knows the other's effects, with the key $key", async ({ tool, key, agreed, differing }) => {
    const [late, ofNewer] = differing as [string, string];
    const file = `tools/${tool}.mjs`;
    using newer = await startOlder({ [file]: typescript("invoice") }, { [file]: typescript(key) });
    await pay(rig, tool, agreed);
    const freeOlder = await occupy(rig.project);
    await newer.addNewer();
    expect(await pay(rig, tool, agreed)).not.toHaveProperty("made");
    const byNewer = await pay(rig, tool, ofNewer);

    const freeNewer = await occupy(newer);
    freeOlder();
    expect(await pay(rig, tool, ofNewer)).toEqual({ repeats: byNewer.made });
    const byOlder = await pay(rig, tool, late);

    const finish = await occupy(rig.project);
    freeNewer();
    expect(await pay(rig, tool, late)).toEqual({ repeats: byOlder.made });
    finish();
  });

  test.each([
    { older: "race", newer: "race" },
    { older: "outgoing", newer: "incoming" },
  ])("if $older and a newer $newer get one call at the same moment, one runs and one asks", async (names) => {
    const held = (key: string) =>
      `import { record, released } from "./_probe.js";\n${typescript(key)}`.replace(
        "effect:",
        'facts: async (args, ctx) => (record("facts", args, ctx), released(args.invoice)), effect:',
      );
    using newer = await startOlder(
      { [`tools/${names.older}.mjs`]: held("invoice") },
      { [`tools/${names.newer}.mjs`]: held("btoa(invoice)") },
    );
    if (names.older !== names.newer) newer.remove(`tools/${names.older}.mjs`);
    const invoice = `${names.older}-1`;
    async function judging(tool: string, project: Folder) {
      const { id } = await rig.api.post(`/v1/tools/${tool}/calls`, { args: { invoice } });
      await until("its facts", () => runsOf({ project }, id)[0]);
      return id;
    }
    const first = await judging(names.older, rig.project);
    await newer.addNewer();
    const second = await judging(names.newer, newer);

    // The older version goes last, so it is the one that has to learn of the other's effect.
    newer.write({ [invoice]: "" });
    expect((await rig.api.settled(second)).status).toBe("succeeded");
    rig.project.write({ [invoice]: "" });
    expect((await rig.api.settled(first)).waitingOn).toMatchObject([{ type: "approval" }]);
  });

  test("the older version goes on while the newer one reads the ledger", async () => {
    const slow = typescript('(record("key", {}, ctx), released("read").then(() => btoa(invoice)))');
    using newer = await startOlder(
      { "tools/slow.mjs": typescript("invoice") },
      { "tools/slow.mjs": `import { record, released } from "./_probe.js";\n${slow}` },
    );
    await pay(rig, "slow", "slow-1");
    const freeOlder = await occupy(rig.project);
    await newer.addNewer();
    const ofNewer = pay(rig, "slow", "slow-2");
    await until("the reading", () => runsOf({ project: newer })[0]);
    freeOlder();
    const { made } = await pay(rig, "slow", "slow-2");
    newer.write({ read: "" });
    expect([made, await ofNewer]).toEqual([expect.any(String), { repeats: made }]);
  });

  test.each([
    {
      tool: "busy",
      before: { "tools/busy.mjs": typescript("invoice") },
      after: { "tools/busy.mjs": typescript("btoa(invoice)") },
    },
    {
      tool: "rotated",
      before: { "tools/rotated.mjs": withVariables(SIGNED), ".env": "INVOICE_SECRET=first-secret" },
      after: { ".env": "INVOICE_SECRET=second-secret" },
    },
  ])("two busy versions of $tool both work, and pay each invoice once", async ({ tool, before, after }) => {
    using newer = await startOlder(before, after, 8);
    await newer.addNewer();
    const invoices = Array.from({ length: 100 }, (_, n) => `${tool}-${n}`);
    await Promise.all(invoices.flatMap((invoice) => [pay(rig, tool, invoice), pay(rig, tool, invoice)]));
    const effects = await rig.api.list(`/v1/effects?tool=${tool}&limit=200`);
    expect(effects.map(({ args }) => args.invoice).sort()).toEqual(invoices.sort());
    const olderKeyOf = (invoice: string) =>
      tool === "busy" ? invoice : createHmac("sha256", "first-secret").update(invoice).digest("hex");
    expect(new Set(effects.map(({ key, args }) => key === olderKeyOf(args.invoice)))).toEqual(new Set([true, false]));
  });
});
