import { Rig, runRienda, serve, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { pauseAfterSilence } from "../console/desk.ts";
import { BARE_PROJECT, callTool, keyFor, tool } from "./workbench.ts";

const SECRET = `whsec_${Buffer.alloc(24, 7).toString("base64")}`;

test.for(["redis", "postgres"] as const)(
  "on %s, a declared restore pauses all effects, tells each receiver once, and ends only by name",
  async (store) => {
    const heard: { path: string; type: string; data: { id: string } }[] = [];
    await using receiver = await serve(({ path, body }) => {
      heard.push({ path, ...JSON.parse(body) });
      return { status: 204 };
    });
    const hook = (path: string) => `{ url: "${receiver.url}${path}", secret: ${SECRET}, events: ["store.*"] }`;
    await using rig = await Rig.start({
      store,
      inProcess: "services and tools",
      files: {
        ...BARE_PROJECT,
        "rienda.yaml": `webhooks: [${hook("/a")}, ${hook("/b")}]`,
        "tools/pay.js": tool(`effect: "irreversible", inputSchema: z.object({}), execute: () => "paid"`),
      },
    });
    await rig.add("approvals");
    const parked = await callTool(rig, "pay");
    await Promise.all(rig.replicas.map((replica) => replica.stop()));
    // A folder in which `rienda dev` once ran, and whose settings name only the store.
    rig.project.write({ ".rienda/left-by-dev": "" });
    const declared = await runRienda(["store", "restored"], { cwd: rig.project.path, env: rig.env });
    expect(declared).toMatchObject({ code: 0, stdout: expect.stringContaining(parked.id) });
    await Promise.all(rig.replicas.map((replica) => replica.restart()));

    const { data: pauses } = await rig.api.get("/v1/pauses");
    const lostHistory = { signs: ["declared"], openTasks: [parked.id], mayBeNothing: false };
    expect(pauses).toMatchObject([{ by: "rienda", lostHistory }]);
    const [{ id }] = pauses;
    const shop = await keyFor(rig, "shop", ["submitter"]);
    expect((await shop.get("/v1/pauses")).data).toMatchObject([{ lostHistory: { openTasks: [], openTaskCount: 1 } }]);
    expect((await rig.cli("pauses")).stdout).toMatch(new RegExp(`restored[^]*${parked.id}[^]*unpause ${id}`));

    const confined = await keyFor(rig, "pia", ["operator"], { tools: ["*"] });
    expect((await confined.send("DELETE", `/v1/pauses/${id}`)).status).toBe(403);
    expect(await rig.cli("unpause", "--nothing-lost")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("long silence"),
    });
    const own = await rig.api.post("/v1/pauses", { reason: "Maintenance." });
    expect((await rig.api.send("DELETE", `/v1/pauses/${own.id}?nothingLost=true`)).status).toBe(409);
    for (const flags of [["--all"], []]) expect((await rig.cli("unpause", ...flags)).code).toBe(1);
    expect((await rig.api.get("/v1/pauses")).data).toMatchObject([{ id }]);
    expect((await rig.cli("unpause", id)).code).toBe(0);
    expect(JSON.parse((await rig.cli("store", "losses", "--json")).stdout).data).toMatchObject([
      { id, ...lostHistory, ended: { by: "admin", nothingLost: false } },
    ]);

    const delivered = { type: "store.history_lost", taskId: null, subject: id, status: "delivered" };
    await expect.poll(async () => (await rig.api.get("/v1/deliveries")).data).toMatchObject([delivered, delivered]);
    expect(heard.toSorted((a, b) => a.path.localeCompare(b.path))).toMatchObject(
      ["/a", "/b"].map((path) => ({ path, type: "store.history_lost", data: { id, ...lostHistory } })),
    );
    await rig.cli("deliveries", "redeliver", (await rig.api.get("/v1/deliveries")).data[0].id);
    await until("the redelivery", () => heard.length === 3);

    await pauseAfterSilence(rig);
    expect((await rig.cli("unpause", "--nothing-lost")).code).toBe(0);
    const losses = JSON.parse((await rig.cli("store", "losses", "--json")).stdout).data;
    expect(losses).toContainEqual(
      expect.objectContaining({ ended: expect.objectContaining({ by: "admin", nothingLost: true }) }),
    );
  },
);
