import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { FORMAT } from "@rienda/core";
import { verifyReceipt } from "@rienda/protocol/receipt";
import { call, calls, Rig, SERVICES, TestPostgres } from "@rienda/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { callTool, keyFor } from "../e2e/workbench.ts";
import { audit } from "../harness/auditor.ts";
import { clientOf } from "../harness/bank.ts";
import { answersOf, copy } from "./copied.ts";
import { dump, restore } from "./dump.ts";

const FORMATS = Array.from({ length: FORMAT }, (_, index) => index + 1);
const CASES = FORMATS.flatMap((format) =>
  ["in Redis", "copied to PostgreSQL"].map((place) => [format, place] as const),
);

let postgres: TestPostgres;
beforeAll(async () => {
  postgres = await TestPostgres.start();
});
afterAll(() => postgres[Symbol.asyncDispose]());

/** Leaves the API running on the copy. Only the API runs, so that no task moves on between the two readings. */
async function moveToPostgres(rig: Rig, isUpgrade: boolean): Promise<void> {
  const database = await postgres.createDatabase();
  const stored = await dump(rig.redis.client);
  await copy(rig.redis, database);
  expect(await dump(rig.redis.client)).toEqual(stored);

  const { rows } = await database.client.query("select task_id, event from rienda.events order by task_id, seq");
  const journals = stored.filter(([, key]) => key.includes(":journal:"));
  expect(rows).toEqual(
    journals.flatMap(([, key, ...events]) => events.map((event) => ({ task_id: key.split(":")[2], event }))),
  );
  const ledger = await database.client.query("select distinct metadata from rienda.ledger");
  expect(ledger.rows).toEqual([{ metadata: {} }]);

  const replica = await rig.add("api");
  const onRedis = await answersOf(rig.api);
  await replica.stop();
  await rig.redis.client.flushall();
  Object.assign(rig.env, { RIENDA_DATABASE_URL: database.url, RIENDA_ASSUME_DURABLE: "true" });
  await replica.restart();
  expect(await answersOf(rig.api)).toEqual(onRedis);

  const evidence = await database.client.query(
    `select id, idempotency_key as "idempotencyKey", policy_version as "policyVersion", agent_version as "agentVersion", votes,
      grant_id as "grantId"
    from rienda.ledger`,
  );
  await database.client.end();
  // The upgrade gives each effect the evidence in its journal, where both the view and the index find it.
  for (const row of isUpgrade ? evidence.rows : [])
    expect(await rig.api.list(`/v1/effects?idempotencyKey=${row.idempotencyKey}`)).toMatchObject([row]);
}

async function opened(name: string, place: string) {
  const fixture = JSON.parse(readFileSync(new URL(`${name}.json`, import.meta.url), "utf8"));
  const rig = await Rig.start({ store: "redis", files: fixture.files, services: [], inProcess: "services" });
  await restore(rig.redis.client, fixture.commands);
  if (place !== "in Redis") await moveToPostgres(rig, !name.startsWith(`format-${FORMAT}`));
  const stopped = SERVICES.filter((service) => !rig.replicas.some((replica) => replica.name === service));
  await Promise.all(stopped.map((service) => rig.add(service)));
  return Object.assign(rig, { fixture });
}

test.each(CASES)("what was stored in format %i, %s, opens whole, and finishes", async (format, place) => {
  await using rig = await opened(`format-${format}`, place);
  const { tasks } = rig.fixture;
  const { api } = rig;

  expect((await api.list("/v1/tasks")).map(({ status }) => status)).toEqual([
    "failed",
    "waiting",
    "waiting",
    "waiting",
    "succeeded",
  ]);
  expect(await api.list("/v1/memory")).toHaveLength(3);
  // The upgrade step for an agent whose notes have no scope.
  rig.project.write({
    "agents/clerk.md": rig.fixture.files["agents/clerk.md"].replace("memory: true", "memory: shared"),
  });
  await rig.service("api").reload();
  const recalling = rig.model.script(calls(call("rienda_recall", {})));
  await api.run({ agent: "clerk", input: recalling.input });
  expect(recalling.results[0].notes).toHaveLength(3);
  await api.decide((await api.pendingApproval(tasks.parked)).id, "approve");
  const [doubtful] = await api.list("/v1/effects?status=in_doubt");
  await api.post(`/v1/effects/${doubtful.id}/resolution`, { outcome: "happened", result: "found" });
  await api.post(`/v1/tasks/${tasks.exhausted}/resume`, { budget: { toolCalls: 2 } });
  // A stored task has the name of a script as its input, and would take the reply of a new script with that name.
  for (const id of Object.values(tasks)) await api.finished(id);
  const again = await api.run({
    agent: "clerk",
    input: rig.model.script(calls(call("refund", { id: "plain" }))).input,
  });

  const outcomes = {};
  for (const [name, id] of Object.entries({ ...tasks, again: again.id })) {
    expect((await api.finished(id)).status).toBe("succeeded");
    expect(verifyReceipt(await api.get(`/v1/tasks/${id}/audit`))).toMatchObject({ valid: true });
    [outcomes[name]] = await api.observations(id);
  }
  expect(outcomes).toEqual({
    finished: { refunded: "plain" },
    parked: { refunded: "gated" },
    inDoubt: "found",
    twin: { duplicate: true, result: "found" },
    exhausted: { refunded: "later" },
    again: { duplicate: true, result: { refunded: "plain" } },
  });
  const stranger = await keyFor(rig, "stranger", ["caller"]);
  const repeat = await stranger.post("/v1/tools/refund/calls", { args: { id: "gated" } });
  expect((await api.finished(repeat.id)).output).toMatchObject({ duplicate: true, result: null });
  expect(await audit(clientOf(api))).toMatchObject({ faults: [], discrepancies: [] });
  expect(rig.model.refusals).toEqual([]);
});

test.each(CASES)("approvals of format %i, %s, show what will run, and keep their votes", async (format, place) => {
  await using rig = await opened(`format-${format}-approvals`, place);
  // The upgrade lists them by the time of their decision.
  if (format < FORMAT) {
    const idsAt = async (path: string) =>
      (await rig.api.list(path)).flatMap(({ id }) => (id.startsWith("apr_") ? id : [])).sort();
    const settled = await idsAt("/v1/approvals?status=settled");
    expect(settled).not.toEqual([]);
    expect(await idsAt("/v1/decisions")).toEqual(settled);
    // Nothing recorded whether their tool had an undo.
    expect(new Set((await rig.api.list("/v1/approvals")).map(({ hasUndo }) => hasUndo))).toEqual(new Set([undefined]));
  }
  const { api, fixture } = rig;
  const { settled, parked, edited } = fixture.approvals;
  expect(await api.list("/v1/approvals")).toMatchObject([
    {
      ...{ id: edited.id, revision: 1, proposedArgs: { usd: 900 }, effectiveArgs: { usd: 200, notify: true } },
      edits: [{ by: "dee" }],
      needs: [{ rule: "large", approvers: ["finance", "managers"], quorum: 2, met: false }],
    },
    { id: parked.id, effectiveArgs: { usd: 20, notify: true }, needs: [{ rule: "default" }], outcome: null },
    { id: settled.id, status: "approved", outcome: { isError: false, observation: { usd: 10, notify: true } } },
  ]);

  const { decisions } = await api.get(`/v1/approvals/${settled.id}`);
  expect(await api.effects(settled.taskId)).toMatchObject([
    { idempotencyKey: expect.any(String), policyVersion: expect.any(String), votes: decisions },
  ]);

  for (const { id, taskId } of [parked, edited]) {
    await api.decide(id, "approve");
    expect((await api.settled(taskId)).status).toBe("succeeded");
    expect(verifyReceipt(await api.get(`/v1/tasks/${taskId}/audit`))).toMatchObject({ valid: true });
  }
  expect((await api.effects(edited.taskId))[0].approvedBy).toBe("dee, admin");
  // 230 of the limit's 1,000 are used, 10 of them before the fixture was recorded.
  const { id } = await api.post("/v1/tools/pay/calls", { args: { usd: 771 } });
  expect((await api.settled(id)).error?.code).toBe("denied");
});

test.each([1, 2])(
  "a decision link that format %i sent still decides, and the store's secret makes no new one",
  async (format) => {
    await using rig = await opened(`format-${format}`, "in Redis");
    const webhook = { url: `${rig.api.url}/none`, secret: `whsec_${"A".repeat(32)}`, canDecide: true };
    rig.project.write({ "rienda.yaml": JSON.stringify({ retention: "36500d", webhooks: [webhook] }) });
    await rig.service("api").reload();
    const secret = Buffer.alloc(32, 1).toString("base64");
    await rig.redis.client.set("{rienda}:secret:links", secret);
    const decide = async (taskId: string) => {
      const { id } = await rig.api.pendingApproval(taskId);
      const token = `${id}.${createHmac("sha256", secret).update(id).digest("base64url")}`;
      return (await rig.api.send("POST", `/v1/decisions/${token}`, { decision: "reject" })).status;
    };
    expect(await decide(rig.fixture.tasks.parked)).toBe(200);
    expect(await decide((await callTool(rig, "refund", { id: "gated" })).id)).toBe(404);
  },
);

test.each(CASES.filter(([format]) => format > 1))(
  "pauses, quotas and undos of format %i, %s, still hold, and then finish",
  async (format, place) => {
    await using rig = await opened(`format-${format}-controls`, place);
    const { api } = rig;
    const { pause, tasks } = rig.fixture;
    const [first, queued] = [await api.finished(tasks.first), await api.finished(tasks.queued)];
    expect([first.status, queued.status]).toEqual(["succeeded", "succeeded"]);
    expect(await api.effects(tasks.undone)).toMatchObject([{ undoneBy: expect.stringMatching(/^eff_/) }]);
    expect((await api.get(`/v1/tasks/${tasks.paused}`)).waitingOn).toEqual([{ type: "pause", id: pause }]);

    await api.ok("DELETE", `/v1/pauses/${pause}`);
    await api.decide((await api.pendingApproval(tasks.parkedUndo)).id, "approve");
    expect((await api.finished(tasks.paused)).output).toEqual({ paid: "late" });
    expect((await api.finished(tasks.parkedUndo)).output).toEqual({ returned: "wrong" });
  },
);

test.each(CASES.filter(([format]) => format > 1))(
  "a tree of format %i, %s, keeps its file and its message, and finishes on its callback",
  async (format, place) => {
    await using rig = await opened(`format-${format}-long-work`, place);
    const { file, callback, tasks } = rig.fixture;
    const heard: string[] = [];
    rig.model.otherwise = ({ user }) => ({ text: String(heard.push(...user)) });
    expect((await rig.api.send("GET", `/v1/files/${file.id}`)).body).toBe("Invoice 7");
    await rig.api.post(callback, { result: "paid" });
    expect(await rig.api.finished(tasks.parent)).toMatchObject({ status: "succeeded", usage: { steps: 4 } });
    expect(heard.join()).toMatch(/Invoice 7.*Thank them/s);
    const [child] = await rig.api.list(`/v1/tasks?parentId=${tasks.parent}`);
    expect((await rig.api.post("/v1/erasures", { taskId: tasks.parent })).erased).toEqual([child.id, tasks.parent]);
  },
);

test.each(CASES.filter(([format]) => format > 2))(
  "a grant, a preview, a guarded call and a checkpoint of format %i, %s, still hold",
  async (format, place) => {
    await using rig = await opened(`format-${format}-reviews`, place);
    const { api } = rig;
    const { previewed, guarded, key, checkpoint } = rig.fixture;
    const granted = await api.post("/v1/tools/deploy/calls", { args: { service: "web" } });
    expect((await api.settled(granted.id)).status).toBe("succeeded");
    expect(await api.effects(granted.id)).toMatchObject([{ grantId: (await api.list("/v1/grants"))[0].id }]);

    await api.decide(previewed.id, "approve");
    expect((await api.finished(previewed.taskId)).output).toEqual({ service: "db", preview: "Restarts db" });
    await api.decide((await api.pendingApproval(guarded.taskId)).id, "approve");
    const claimed = await api.send("POST", "/v1/claims", guarded.claim, { "idempotency-key": "refund A-1" });
    expect(claimed.body).toMatchObject({ taskId: guarded.taskId, status: "run" });
    expect(await audit(clientOf(api), { key, checkpoint })).toMatchObject({ valid: true });
  },
);

test("a store of format 2 that has had a policy is not started on without one", async () => {
  const { files, commands } = JSON.parse(readFileSync(new URL("format-2-approvals.json", import.meta.url), "utf8"));
  const { "policy.yaml": _policy, ...rest } = files;
  await using rig = await Rig.start({ store: "redis", files: rest, services: [], inProcess: "services and tools" });
  await restore(rig.redis.client, commands);
  await expect(rig.add("tool-worker")).rejects.toThrow("policy.yaml: The file is missing");
});
