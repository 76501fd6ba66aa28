import { createClient, verifyWebhook } from "@rienda/sdk";
import { Child, call, calls, examplePath, type Rig, serve, until } from "@rienda/testing";
import { afterAll, expect, test } from "vitest";
import { BASIC_PROJECT, useRig } from "./workbench.ts";

const secret = `whsec_${Buffer.from("a secret of thirty-two characters").toString("base64")}`;
const received = [];
const receiver = await serve((request) => (received.push(request) ? { status: 200 } : { status: 500 }));
afterAll(() => receiver[Symbol.asyncDispose]());

let rig: Rig;
const config = `webhooks: [{ url: "${receiver.url}", secret: "${secret}", events: [approval.requested] }]`;
useRig({ inProcess: "services and tools", files: { ...BASIC_PROJECT, "rienda.yaml": config } }, (started) => {
  rig = started;
});

const paying = () => ({ agent: "worker", input: rig.model.script(calls(call("pay", { amount: 1 }))).input });

test("events come once each and in order across a restart of the API, and a wait outlasts it too", async () => {
  await rig.service("api").detach();
  const { tasks, approvals } = createClient({ ...rig.api, retries: 0 });
  const { id, waitingOn } = await tasks.run(paying());
  const outage = Promise.withResolvers();
  const finishing = tasks.wait(id, { until: "finished" });
  const events = [];
  const following = (async () => {
    for await (const event of tasks.events(id, { onOutage: outage.resolve })) events.push(event);
  })();
  await until("the approval's event", () => events.some(({ type }) => type === "approval.requested"));
  await rig.service("api").kill();
  expect(await outage.promise).toMatchObject({ code: "unreachable" });
  await rig.service("api").restart();
  await approvals.decide(waitingOn[0].id, { decision: "approve" });

  await following;
  expect(events).toEqual(await rig.api.events(id));
  expect((await finishing).status).toBe("succeeded");
});

test("a submission whose answer is lost is sent again and makes one task; a resume is not sent again", async () => {
  let lost = 0;
  async function losingFirstAnswer(url, init) {
    const response = await fetch(url, init);
    if (lost++ === 0) throw new TypeError("fetch failed");
    return response;
  }
  const { tasks } = createClient({ ...rig.api, fetch: losingFirstAnswer });
  const { id } = await tasks.submit({ agent: "worker", input: "once", threadId: "lost" });
  expect([lost, (await tasks.all({ threadId: "lost" })).map((task) => task.id)]).toEqual([2, [id]]);
  lost = 0;
  await expect(tasks.resume(id)).rejects.toMatchObject({ code: "unreachable" });
  expect(lost).toBe(1);
});

test("lists are read page by page", async () => {
  const { tasks } = createClient(rig.api);
  for (const input of "abcde") await tasks.submit({ agent: "worker", input, threadId: "paged" });
  expect((await tasks.all({ threadId: "paged", limit: 2 })).map(({ input }) => input).join("")).toBe("edcba");
});

test("a call is edited without a vote, and only the edited revision can be approved", async () => {
  const { tasks, approvals } = createClient(rig.api);
  const [{ id }] = (await tasks.run(paying())).waitingOn;
  const edited = await approvals.revise(id, { args: { amount: 2 }, revision: 0 });
  expect(edited).toMatchObject({ status: "pending", effectiveArgs: { amount: 2 }, decisions: [] });
  await expect(approvals.decide(id, { decision: "approve", revision: 0 })).rejects.toMatchObject({
    code: "approval_changed",
  });
  expect(await approvals.decide(id, { decision: "approve", revision: edited.revision })).toMatchObject({
    status: "approved",
  });
});

test("errors have a code and say what to do; a signal ends a wait", async () => {
  const { tasks } = createClient(rig.api);
  await expect(tasks.submit({ agent: "wroker", input: "x" })).rejects.toMatchObject({
    status: 422,
    code: "unknown_agent",
    message: expect.stringContaining("worker"),
  });
  await expect(tasks.events("task_none").next()).rejects.toMatchObject({ code: "not_found" });
  await expect(tasks.get("..")).rejects.toMatchObject({ code: "invalid_request" });
  await expect(createClient({ url: receiver.url, key: "k" }).me()).rejects.toThrow("is the address of Rienda's API");
  expect(() => createClient({ key: "top\nsecret" })).toThrow(/^The API key holds a space/);

  const { id } = await tasks.run(paying());
  const stop = new AbortController();
  const waiting = tasks.wait(id, { until: "finished", signal: stop.signal });
  stop.abort(new Error("Enough."));
  await expect(waiting).rejects.toThrow("Enough.");
});

test("a real webhook verifies, and an altered, parsed or foreign one does not", async () => {
  const { id } = await createClient(rig.api).tasks.run(paying());
  const { body, headers } = await until("the webhook", () => received.find((request) => request.body.includes(id)));
  for (const given of [
    { body, headers },
    { body: Buffer.from(body), headers: new Headers(headers) },
  ])
    expect(verifyWebhook({ ...given, secret })).toMatchObject({ type: "approval.requested", data: { taskId: id } });
  for (const wrong of [
    { body: `${body} ` },
    { body: JSON.parse(body) },
    { secret: "whsec_b3RoZXI=" },
    { secret: "" },
    { headers: {} },
  ])
    expect(() => verifyWebhook({ body, headers, secret, ...wrong })).toThrow(
      expect.objectContaining({ code: "invalid_webhook" }),
    );
});

test("importing the package loads no server code", async () => {
  const script = `const urls = [];
    (await import("node:module")).registerHooks({ load: (url, context, next) => (urls.push(url), next(url, context)) });
    await import("rienda");
    console.log(urls.join("\\n"));`;
  const child = new Child(process.execPath, ["--input-type=module", "-e", script], {
    cwd: examplePath("integrations"),
  });
  await child.exited;
  const loaded = child.stdout.trim().split("\n");
  expect(loaded).toContainEqual(expect.stringMatching(/dist\/packages\/sdk\/src\/client\/tasks\.js$/));
  const allowed =
    /packages\/sdk\/|protocol\/src\/(changes|errors|masks|read-json|secret-names|time)|node_modules\/(eventsource-parser|standardwebhooks|@stablelib|fast-sha256)\//;
  expect(loaded.filter((url) => !allowed.test(url))).toEqual([]);
});
