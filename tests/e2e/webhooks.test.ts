import { call, calls, type RawAnswer, type Received, type Rig, serve, until } from "@rienda/testing";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REFUND_TOOL } from "./refund-tool.ts";
import { BASIC_PROJECT, callTool, runsOf, tool, useRig } from "./workbench.ts";

const SECRET = `whsec_${Buffer.alloc(24, 7).toString("base64")}`;
const heard = [];
let answer: (path: string) => RawAnswer | undefined = () => undefined;
const receiver = await serve(({ path, headers, body }: Received) => {
  heard.push({
    path,
    id: headers["webhook-id"],
    ...(path === "/elsewhere" ? {} : new Webhook(SECRET).verify(body, headers)),
  });
  return path === "/slow" ? new Promise(() => {}) : (answer(path) ?? { status: 204 });
});
afterAll(() => receiver[Symbol.asyncDispose]());

let rig: Rig;
const hook = (path: string, more = "") => `  - { url: "${receiver.url}${path}", secret: "\${HOOK_SECRET}"${more} }\n`;
useRig(
  {
    inProcess: "services and tools",
    env: {
      HOOK_SECRET: SECRET,
      RIENDA_PUBLIC_URL: "https://rienda.example.com/",
      RIENDA_WEBHOOK_TIMEOUT_MS: "5000",
      RIENDA_LEASE_MS: "3000",
    },
    files: {
      ...BASIC_PROJECT,
      "rienda.yaml": `webhooks:\n${hook("/slow", ", events: [task.failed]")}${hook("/all")}${hook("/decider?token=url-secret", ', events: ["approval.*"], canDecide: true')}`,
      "policy.yaml":
        "rules:\n  - { tool: pay, when: args.amount == 2, decision: ask, approvers: [finance], quorum: 2 }\n  - { tool: pay, when: args.amount == 6, decision: ask, approvers: [finance], membersOnly: true }",
      "tools/refund.ts": REFUND_TOOL,
      "agents/asker.md": "---\naskHuman: true\ntools: [lossy]\n---\nAsk.",
      "tools/lossy.ts": tool(
        `effect: "irreversible", approval: false, inputSchema: z.object({}), execute() { throw new Error("lost"); }`,
      ),
      "tools/note.ts": tool(
        `inputSchema: z.looseObject({}), facts: (args) => args, approval: ({ text }) => ({ type: "user-approval", reason: text }), execute: () => 1`,
      ),
    },
  },
  (started) => {
    rig = started;
  },
);
beforeAll(() => rig.add("approvals"));

const about = (taskId: string, path: string) =>
  heard.filter((message) => message.path.startsWith(path) && (message.data?.taskId ?? message.data?.id) === taskId);
const types = (taskId: string, path: string) =>
  about(taskId, path)
    .map(({ type }) => type)
    .sort();

async function linkOf(taskId: string) {
  const { decisionUrl } = (
    await until("the request", () => about(taskId, "/decider").find(({ type }) => type === "approval.requested"))
  ).data;
  expect(decisionUrl).toMatch(/^https:\/\/rienda.example.com\/v1\/decisions\/\w+\.[\w-]{96}$/);
  return decisionUrl.replace("https://rienda.example.com", rig.api.url);
}

const post = (url: string, body: object) =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

test("each receiver gets its events once, signed, and only a deciding one gets the link", async () => {
  const task = await rig.api.run({ agent: "worker", input: rig.model.script(calls(call("pay", { amount: 1 }))).input });
  const approval = await rig.api.pendingApproval(task.id);
  const link = await linkOf(task.id);
  expect((await fetch(link)).headers.get("content-type")).toContain("text/html");
  expect(await rig.api.get(`/v1/approvals/${approval.id}`)).toEqual(approval);
  expect(approval.hasUndo).toBe(false);

  expect(await (await post(link, { decision: "approve", note: "Go." })).json()).toMatchObject({
    status: "approved",
    decisions: [{ by: "link", via: "webhook", credential: null }],
  });
  expect([
    (await post(link, { decision: "approve" })).status,
    (await post(link, { decision: "reject" })).status,
  ]).toEqual([200, 409]);
  const finished = await rig.api.finished(task.id);
  await expect.poll(() => types(task.id, "/all")).toEqual(["approval.decided", "approval.requested", "task.succeeded"]);
  await expect.poll(() => types(task.id, "/decider")).toEqual(["approval.decided", "approval.requested"]);
  const bodies = Object.fromEntries(
    about(task.id, "/all").map(({ type, timestamp, data }) => [type, { timestamp, data }]),
  );
  expect(bodies["approval.requested"]).toEqual({ timestamp: approval.createdAt, data: approval });
  expect(bodies["task.succeeded"].data).toEqual(finished);

  const kept = JSON.stringify([rig.logs, await rig.api.events(task.id), await rig.api.list("/v1/deliveries")]);
  for (const secret of [link.split(".").at(-1), SECRET, "url-secret"]) expect(kept).not.toContain(secret);
});

test("questions, doubts and cancellations are sent too", async () => {
  const script = rig.model.script(calls(call("rienda_ask_human", { question: "?" }), call("lossy")));
  const task = await rig.api.run({ agent: "asker", input: script.input });
  await rig.api.post(`/v1/questions/${task.waitingOn[0].id}/answer`, { answer: "!" });
  await rig.api.post(`/v1/tasks/${task.id}/cancel`);
  await expect
    .poll(() => types(task.id, "/all"))
    .toEqual(["effect.in_doubt", "question.answered", "question.asked", "task.cancelled"]);
});

test("a link is for one approval, and cannot be guessed from another", async () => {
  const [task, other] = await Promise.all([callTool(rig, "pay", { amount: 4 }), callTool(rig, "pay", { amount: 3 })]);
  const link = await linkOf(task.id);
  for (const forged of [
    link.replace(task.waitingOn[0].id, other.waitingOn[0].id),
    link.slice(0, -1),
    link.replace(/\.[\w-]+$/, ""),
  ]) {
    expect((await post(forged, { decision: "approve" })).status).toBe(404);
  }
  expect((await post(link, { decision: "approve", onBehalfOf: { id: "ben" } })).status).toBe(400);
  await Promise.all([1, 2, 3].map(() => post(link, { decision: "approve" })));
  expect((await rig.api.finished(task.id)).status).toBe("succeeded");
  const { decisions } = await rig.api.get(`/v1/approvals/${task.waitingOn[0].id}`);
  expect([decisions.length, runsOf(rig, task.id).length]).toEqual([1, 1]);
});

test("a link is for one request", async () => {
  const [task, other] = [await callTool(rig, "pay", { amount: 8 }), await callTool(rig, "pay", { amount: 9 })];
  const [link, { id }] = [await linkOf(task.id), task.waitingOn[0]];
  expect((await post(link.replace(id, other.waitingOn[0].id), { decision: "approve" })).status).toBe(404);
  expect((await post(link, { decision: "reject" })).status).toBe(200);
});

test("a link that was sent stops working once no webhook can decide", async () => {
  const link = await linkOf((await callTool(rig, "pay", { amount: 4 })).id);
  const config = rig.project.read("rienda.yaml");
  const configure = (text: string) => {
    rig.project.write({ "rienda.yaml": text });
    return rig.service("api").reload();
  };
  await configure(config.replace("canDecide: true", "canDecide: false"));
  const statuses = [(await fetch(link)).status, (await post(link, { decision: "approve" })).status];
  await configure(config);
  expect([...statuses, (await post(link, { decision: "reject" })).status]).toEqual([404, 404, 200]);
});

test("a request that needs two gets no link, and one that comes to need two takes none", async () => {
  const [two, one] = await Promise.all([callTool(rig, "pay", { amount: 2 }), callTool(rig, "pay", { amount: 7 })]);
  const request = await until("the request", () => about(two.id, "/decider")[0]);
  expect(request.data).not.toHaveProperty("decisionUrl");

  const link = await linkOf(one.id);
  await rig.api.post(`/v1/approvals/${one.waitingOn[0].id}/revision`, { args: { amount: 2 } });
  for (const decision of ["approve", "reject"]) expect((await post(link, { decision })).status).toBe(403);
  expect(await (await fetch(link)).text()).toContain("each under their own name. A link cannot.");
});

test("the page shows foreign text as text, and its form decides", async () => {
  const evil = '"><script>alert(1)</script><img src=x>\u202e\u200b\u{e0041}';
  const task = await callTool(rig, "note", { text: evil, [evil]: { deep: evil } });
  const link = await linkOf(task.id);
  const page = await fetch(link);
  const html = await page.text();
  expect(html).toContain("&quot;&gt;&lt;script&gt;alert(1)&lt;/script&gt;&lt;img src=x&gt;\\u202e");
  expect(html).toMatch(/<button name="decision" value="approve">/);
  expect([page.headers.get("content-security-policy"), page.headers.get("referrer-policy")]).toEqual([
    expect.stringContaining("default-src 'none'"),
    "no-referrer",
  ]);

  const submit = (decision: string) =>
    fetch(link, {
      method: "POST",
      headers: { accept: "text/html" },
      body: new URLSearchParams({ decision, note: evil, revision: "0" }),
    });
  const rejected = await (await submit("reject")).text();
  expect([rejected.includes("This request is rejected"), rejected.includes("<button")]).toEqual([true, false]);
  expect(html + rejected).not.toMatch(/<script|<img|\p{Cf}/u);
  const late = await submit("approve");
  expect([late.status, await late.text()]).toEqual([409, expect.stringContaining("already rejected by link")]);
});

test("the page shows an edit and what it changed, and then how the call ended but not its result", async () => {
  const task = await callTool(rig, "refund", { order: "P-51" });
  const link = await linkOf(task.id);
  await rig.api.post(`/v1/approvals/${task.waitingOn[0].id}/revision`, { args: { order: "P-250" } });
  expect(await (await fetch(link)).text()).toMatch(
    /facts changed.*<del>51<\/del><ins>250<\/ins>.*As edited by admin.*added by default.*before any edit.*P-51.*name="revision" value="1"/s,
  );
  await post(link, { decision: "approve", revision: 1 });
  expect((await rig.api.finished(task.id)).output).toMatchObject({ receipt: "R-P-250" });
  const [page, json] = await Promise.all(
    ["text/html", "application/json"].map(async (accept) => (await fetch(link, { headers: { accept } })).text()),
  );
  expect(page).toContain("This request is approved. The call ran.");
  expect(page + json).not.toContain("R-P-250");
});

test("the page offers no vote once only named members count", async () => {
  const task = await callTool(rig, "pay", { amount: 5 });
  await rig.api.post(`/v1/approvals/${task.waitingOn[0].id}/revision`, { args: { amount: 6 } });
  const page = await (await fetch(await linkOf(task.id))).text();
  expect(page).toContain("0 of 1 needed, from finance, named members only");
  expect(page).not.toContain("<button");
});

test("a failed delivery is retried across a restart under one id, follows no redirect, and can be sent again", async () => {
  answer = () => ({ status: 307, headers: { location: `${receiver.url}/elsewhere` } });
  const task = await callTool(rig, "ping");
  const log = () => rig.api.list(`/v1/deliveries?taskId=${task.id}`);
  const failed = await until("a failure", async () => (await log()).find(({ attempts }) => attempts.length > 0));
  expect(failed).toMatchObject({ status: "pending", target: receiver.url });
  expect(failed.attempts[0]).toMatchObject({ status: 307, error: expect.stringContaining("not followed") });

  await rig.restartEverything();
  answer = () => undefined;
  await expect.poll(log).toMatchObject([{ status: "delivered" }]);
  const before = about(task.id, "/all").length;
  expect((await rig.cli("deliveries", "redeliver", failed.id)).code).toBe(0);
  await expect.poll(() => about(task.id, "/all").length).toBe(before + 1);
  expect(new Set(about(task.id, "/all").map(({ id }) => id))).toEqual(new Set([failed.id]));
  expect(heard.filter(({ path }) => path === "/elsewhere")).toEqual([]);
});

test("what happens while the service is down is sent later, and a receiver that hangs holds up no other", async () => {
  const replicas = rig.replicas.filter(({ name }) => name === "approvals");
  await Promise.all(replicas.map((replica) => replica.stop()));
  const tasks = await Promise.all(Array.from({ length: 40 }, () => callTool(rig, "echo", {})));
  rig.env.RIENDA_WEBHOOK_TIMEOUT_MS = "600000";
  await replicas[0].restart();
  await expect.poll(() => tasks.flatMap(({ id }) => types(id, "/all"))).toEqual(Array(40).fill("task.failed"));
  expect(tasks.flatMap(({ id }) => about(id, "/slow")).length).toBeLessThanOrEqual(16);
});
