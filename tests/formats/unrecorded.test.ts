import { randomBytes } from "node:crypto";
import { publicPem, readPrivateKey } from "@rienda/protocol/receipt";
import { call, calls, Rig, TestPostgres } from "@rienda/testing";
import { expect, test } from "vitest";
import { keyFor } from "../e2e/workbench.ts";
import { copy } from "./copied.ts";

// What format 2 stored in the clear, or without saying whose it is. Its fixtures have none of these cases.

const files = {
  "agents/keeper.md": "---\nmemory: true\n---\nKeep notes.",
  "tools/issue.mjs": `export default { description: "Issues a card.", effect: "irreversible", key: () => "card",
    inputSchema: { type: "object" }, execute: () => "code 4821" };`,
};
const start = () => Rig.start({ store: "redis", files, inProcess: "services and tools" });

/** Stops the services, removes a field from the values under these keys, and marks the store as format 2. */
async function asFormat2(rig: Rig, keys: string, field: string) {
  const { client } = rig.redis;
  await Promise.all(rig.replicas.map((replica) => replica.stop()));
  for (const key of await client.keys(`{rienda}:${keys}`)) {
    const { [field]: _dropped, ...rest } = JSON.parse((await client.get(key)) as string);
    await client.set(key, JSON.stringify(rest));
  }
  await client.set("{rienda}:format", "2");
}

const upgrade = (rig: Rig) => Promise.all(rig.replicas.map((replica) => replica.restart()));

test.each(["Redis", "PostgreSQL"])("on %s, the upgrade parts the notes of a thread and a scope", async (store) => {
  await using rig = await start();
  await using postgres = store === "PostgreSQL" ? await TestPostgres.start() : undefined;
  async function use(given: object, name: string, args = {}) {
    const script = rig.model.script(calls(call(name, args)));
    await rig.api.run({ agent: "keeper", input: script.input, ...given });
    return script.results.at(-1);
  }
  await use({ threadId: "42" }, "rienda_remember", { text: "Of the ticket" });
  await use({ memoryScope: "42" }, "rienda_remember", { text: "Of the customer" });
  await asFormat2(rig, "note:*", "isScopeOfThread");
  if (postgres) {
    const database = await postgres.createDatabase();
    await copy(rig.redis, database);
    await Promise.all([database.client.end(), rig.redis.client.flushall()]);
    Object.assign(rig.env, { RIENDA_DATABASE_URL: database.url, RIENDA_ASSUME_DURABLE: "true" });
  }
  await upgrade(rig);

  expect((await use({ memoryScope: "42" }, "rienda_recall")).notes).toMatchObject([{ text: "Of the customer" }]);
  expect((await use({ threadId: "42" }, "rienda_recall")).notes).toMatchObject([{ text: "Of the ticket" }]);
  expect(await rig.api.list("/v1/memory")).toHaveLength(2);
});

test("a result whose owner is not known is withheld from a duplicate that needs approval", async () => {
  await using rig = await start();
  const first = await rig.api.post("/v1/tools/issue/calls", { args: {} });
  await rig.api.decide((await rig.api.pendingApproval(first.id)).id, "approve");
  await rig.api.finished(first.id);
  await asFormat2(rig, "holder:*", "owner");
  await rig.redis.client.del(await rig.redis.client.keys("{rienda}:index:effects*"));
  await upgrade(rig);

  const stranger = await keyFor(rig, "stranger", ["caller"]);
  const { output } = await stranger.post("/v1/tools/issue/calls?wait=30", { args: {} });
  expect(output).toMatchObject({ duplicate: true, result: null, message: expect.stringContaining("not shown") });
});

test("the upgrade keeps the signing key, and takes it out of a reader's reach", async () => {
  await using rig = await Rig.start({ store: "redis", services: [], inProcess: "services" });
  const seed = randomBytes(32).toString("base64");
  await rig.redis.client.mset("{rienda}:format", "2", "{rienda}:secret:signing", seed);
  const api = await rig.add("api");
  for (const _life of [1, 2]) {
    expect((await rig.api.get("/v1/audit/key")).publicKey).toBe(publicPem(readPrivateKey(seed)));
    await api.restart();
  }
  expect(await rig.everythingStored()).not.toContain(seed);
});
