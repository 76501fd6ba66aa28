import { createHmac } from "node:crypto";
import { digest } from "@rienda/protocol";
import { call, calls, Harness, serve, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { Bank, CLERK, clientOf } from "./bank.ts";

const start = (triggers: string, more = "") =>
  Harness.start({
    tools: new Bank().tools,
    files: { ...CLERK, "rienda.yaml": `triggers:\n${triggers}\n${more}` },
    env: { HOOK: "whsec_new" },
  });
const tasksOf = (harness: Harness) => clientOf(harness.api).tasks.all({ order: "oldest" });

test("a signed event is one task however often it comes, and no other event is any", async () => {
  await using harness = await start(`  disputes:
    agent: clerk
    webhook: { signature: stripe, secret: [whsec_old, "\${HOOK}"] }
    when: event.type == "charge.dispute.created"
    metadata: { team: risk }
    budget: { steps: 50 }`);
  async function send(event: object, secret = "whsec_new", name = "disputes") {
    const [body, time] = [JSON.stringify(event), Math.floor(Date.now() / 1000)];
    const headers = {
      "stripe-signature": `t=${time},v1=${createHmac("sha256", secret).update(`${time}.${body}`).digest("hex")}`,
    };
    const response = await fetch(`${harness.api.url}/v1/triggers/${name}/events`, { method: "POST", headers, body });
    return { status: response.status, ...(response.status !== 204 && (await response.json())) };
  }
  const event = { id: "evt_1", type: "charge.dispute.created", pending_webhooks: 2 };
  const [first, again] = await Promise.all([send(event), send(event)]);
  expect([first, again, await send({ ...event, pending_webhooks: 1 }, "whsec_old")]).toEqual(
    Array(3).fill({ status: 202, id: first.id }),
  );
  expect([
    await send({ id: "evt_2", type: "charge.paid" }),
    await send(event, "whsec_x"),
    await send({}),
    await send(event, "", "x"),
  ]).toMatchObject([
    { status: 204 },
    { status: 401, code: "invalid_signature" },
    { status: 422, code: "condition_failed" },
    { status: 404 },
  ]);
  expect(await tasksOf(harness)).toMatchObject([
    { owner: "trigger:disputes", input: event, metadata: { team: "risk" }, budget: { steps: 50 } },
  ]);
  const { triggers } = clientOf(harness.api);
  expect(await triggers.all()).toMatchObject([
    { name: "disputes", signature: "stripe", nextAt: null, lastTask: { id: first.id } },
  ]);
  await expect(triggers.run("disputes")).rejects.toMatchObject({ code: "not_scheduled" });
});

test("GitHub's default form is read as its JSON, and its ping starts nothing", async () => {
  await using harness = await start(
    "  issues: { agent: clerk, webhook: { signature: github, secret: s }, when: has(event.action) || has(event.zen) }",
  );
  async function send(type: string, event: object) {
    const body = new URLSearchParams({ payload: JSON.stringify(event) });
    const signature = `sha256=${createHmac("sha256", "s").update(String(body)).digest("hex")}`;
    const headers = { "x-hub-signature-256": signature, "x-github-event": type };
    return (await fetch(`${harness.api.url}/v1/triggers/issues/events`, { method: "POST", headers, body })).status;
  }
  const event = { action: "opened", title: "1 + 1 & José" };
  expect([await send("ping", { zen: "Hello." }), await send("issues", event)]).toEqual([204, 202]);
  expect(await tasksOf(harness)).toMatchObject([{ input: event }]);
});

test("a schedule skips its times while a task is unfinished, says so, and goes on after it", async () => {
  const skipped: { data: object }[] = [];
  await using receiver = await serve(async ({ body }) => ({
    status: 200,
    body: { count: skipped.push(JSON.parse(body)) },
  }));
  const webhooks = `webhooks: [{ url: "${receiver.url}", secret: whsec_${"A".repeat(32)}, events: trigger.skipped }]`;
  await using harness = await start("", webhooks);
  harness.model.otherwise = ({ calls: made }) => (made.length > 0 ? { text: "done" } : calls(call("mail")));
  harness.project.write({
    "rienda.yaml": `triggers: { tick: { agent: clerk, cron: "* * * * * *", input: Go. } }\n${webhooks}`,
  });
  await harness.service("api").reload();
  await until("a skipped time", () => skipped.length > 0);
  const [task, ...others] = await tasksOf(harness);
  expect([task.input, others, skipped[0].data]).toMatchObject(["Go.", [], { trigger: "tick", taskId: task.id }]);
  await harness.api.decide((await harness.api.pendingApproval(task.id)).id, "approve");
  await until("the next task", async () => (await tasksOf(harness)).length === 2);
});

test("a schedule skips for an unfinished task, however many have finished since", async () => {
  await using harness = await start('  tick: { agent: clerk, cron: "0 0 1 1 *", input: Go. }');
  const { triggers } = clientOf(harness.api);
  harness.model.otherwise = ({ calls: made }) => (made.length > 0 ? { text: "done" } : calls(call("mail")));
  const { id } = await triggers.run("tick");
  const approval = await harness.api.pendingApproval(id);
  harness.model.otherwise = () => ({ text: "done" });
  await Promise.all(Array.from({ length: 25 }, async () => harness.api.finished((await triggers.run("tick")).id)));

  harness.project.write({ "rienda.yaml": 'triggers: { tick: { agent: clerk, cron: "* * * * * *", input: Go. } }' });
  await harness.service("api").reload();
  const isSkipped = async () => (await harness.api.events(id)).some(({ type }) => type === "trigger.skipped");
  await until("a skipped time, or a task", async () => (await isSkipped()) || (await tasksOf(harness)).length > 26);
  expect(await tasksOf(harness)).toHaveLength(26);
  await harness.api.decide(approval.id, "approve");
  await until("the next task", async () => (await tasksOf(harness)).length > 26);
});

test("a new schedule runs no time from before it, and after downtime the newest missed time runs once", async () => {
  await using harness = await start('  yearly: { agent: clerk, cron: "0 0 1 1 *" }');
  const mark = () => harness.adapter.documents.get("trigger", digest(["yearly"]));
  const fresh = JSON.parse(await until("the mark", mark));
  expect(await tasksOf(harness)).toEqual([]);

  const newYear = Date.UTC(new Date().getUTCFullYear(), 0);
  // The second round is a crash between the task and the mark.
  for (const _ of [1, 2]) {
    await harness.service("api").stop();
    await harness.adapter.documents.write([
      { kind: "trigger", id: digest(["yearly"]), text: JSON.stringify({ ...fresh, through: 0 }) },
    ]);
    await harness.service("api").restart();
    await until("the catch-up", async () => JSON.parse(await mark()).through === newYear);
    expect(await tasksOf(harness)).toMatchObject([{ input: expect.stringContaining(new Date(newYear).toISOString()) }]);
  }
  const { triggers } = clientOf(harness.api);
  const runs = [
    await triggers.run("yearly", { idempotencyKey: "k" }),
    await triggers.run("yearly", { idempotencyKey: "k" }),
  ];
  expect(await triggers.all()).toMatchObject([
    { nextAt: expect.stringMatching(/-01-01T00:00:00/), lastTask: { id: runs[0].id } },
  ]);
  expect(runs[1].id).toBe(runs[0].id);
});
