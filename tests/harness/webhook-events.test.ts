import { createHmac, randomBytes } from "node:crypto";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { call, calls, Folder, type Harness, runRienda } from "@rienda/testing";
import { expect, test } from "vitest";
import { useHarness } from "../e2e/workbench.ts";
import { Bank, clientOf } from "./bank.ts";

const MIB = 1024 * 1024;
const FORM = "application/x-www-form-urlencoded";
const pdfOf = (bytes: number) => Buffer.concat([Buffer.from("%PDF-1.4\n"), randomBytes(bytes)]);
const hook = (keys: string, more = "") => `{ agent: clerk, webhook: { signature: hmac, secret: s, ${keys} }${more} }`;
const files = {
  "agents/clerk.md": "Read.",
  "agents/lead.md": "---\ntools: [look]\nagents: [mailer]\n---\nDelegate.",
  "agents/mailer.md": "---\ntools: [mail]\n---\nMail.",
  "policy.yaml": "rules: [{ tool: mail, decision: allow }]",
  "rienda.yaml": `triggers:
  any: ${hook("header: x-signature, typeHeader: X-Kind")}
  last: ${hook("header: x-signature", ", when: 'event.commits[19999].id == 19999'")}
  shop: ${hook("header: X-Shopify-Hmac-Sha256, idHeader: X-Shopify-Webhook-Id", ", when: 'eventType.startsWith(\"orders/\")'")}
  acting: { agent: lead, webhook: { signature: hmac, secret: s, header: x-signature, typeHeader: X-Kind } }
  hub: { agent: clerk, webhook: { signature: github, secret: s } }
  repo: { agent: clerk, webhook: { signature: github, secret: s }, when: eventType == "issues" }`,
};
let harness: Harness;
useHarness(
  {
    files,
    tools: new Bank().tools,
    env: { RIENDA_MAX_EVENT_BYTES: String(3 * MIB), RIENDA_MAX_FILE_BYTES: String(MIB) },
  },
  (started) => {
    harness = started;
  },
);

async function send(body: string | Buffer, more = {}, { to = "any", signed = body } = {}) {
  const hex = createHmac("sha256", "s").update(signed).digest("hex");
  const headers = { "x-signature": hex, "x-shopify-hmac-sha256": hex, "x-hub-signature-256": `sha256=${hex}`, ...more };
  const response = await fetch(`${harness.api.url}/v1/triggers/${to}/events`, { method: "POST", headers, body });
  return { status: response.status, ...(response.status !== 204 && (await response.json())) };
}

async function taskOf(...request: Parameters<typeof send>) {
  const answer = await send(...request);
  expect(answer).toEqual({ status: 202, id: expect.any(String) });
  return harness.api.finished(answer.id);
}

const bytesOf = async ({ id }) => Buffer.from(await (await clientOf(harness.api).files.download(id)).bytes());

test.each([
  [FORM, "From=%2B34600&Body=a%C3%B1o+1%3D1&tag=a&tag=b", { From: "+34600", Body: "año 1=1", tag: ["a", "b"] }],
  [`${FORM}; charset=windows-1250`, "name=%A3ukasz", { name: "Łukasz" }],
  [FORM, "payload=%7B%22a%22%3A1%7D", { a: 1 }],
  [FORM, '{"a":"b=c"}', { a: "b=c" }],
  [FORM, "Disk full: x=1", "Disk full: x=1"],
  ["application/json; charset=iso-8859-1", Buffer.from('{"a":"año"}', "latin1"), { a: "año" }],
  ["application/xml", "<a>1</a>", "<a>1</a>"],
])("%s: %s is read as what it is", async (type, body, input) => {
  expect((await taskOf(body, { "content-type": type })).input).toEqual(input);
});

test("a compressed event may be signed before or after, and is one task either way", async () => {
  const json = '{"zipped":true}';
  const task = await taskOf(gzipSync(json), { "content-encoding": "gzip" });
  expect(task.input).toEqual({ zipped: true });
  expect((await send(brotliCompressSync(json), { "content-encoding": "br" }, { signed: json })).id).toBe(task.id);
  expect((await send(gzipSync(json), { "content-encoding": "gzip" }, { signed: "other" })).status).toBe(401);
});

test.each([
  ["x", { "content-encoding": "zstd" }, 415, 'Content-Encoding is "zstd"'],
  ["x", { "content-encoding": "gzip" }, 400, "not valid gzip"],
  [gzipSync(Buffer.alloc(4 * MIB)), { "content-encoding": "gzip" }, 413, "larger than 3 MiB"],
  [Buffer.alloc(4 * MIB), {}, 413, "RIENDA_MAX_EVENT_BYTES"],
  ["name=%A3ukasz", { "content-type": FORM }, 415, "not UTF-8"],
  ["x", { "content-type": "text/plain; charset=ebcdic" }, 415, '"ebcdic" is not known'],
  ["x", { "content-type": "multipart/form-data; boundary=b" }, 400, "multipart body"],
  ["{", { "content-type": "application/json" }, 400, "not valid JSON"],
])("%#: what cannot be read is refused by name", async (body, headers, status, cause) => {
  expect(await send(body, headers)).toMatchObject({ status, detail: expect.stringContaining(cause) });
});

test("a PDF, and the files of a multipart, are attachments that the model gets", async () => {
  const pdf = pdfOf(100);
  const alone = await taskOf(pdf, { "content-type": "application/octet-stream" });
  expect(alone).toMatchObject({ input: { file: "event.pdf" }, attachments: [{ mediaType: "application/pdf" }] });
  expect(await bytesOf(alone.attachments[0])).toEqual(pdf);

  const script = harness.model.script();
  const form = new FormData();
  form.set("subject", script.input);
  form.append("file", new Blob([pdf]), "año.pdf");
  form.append("file", new Blob([Buffer.from("\xa3ukasz", "latin1")], { type: "text/csv; charset=cp1250" }), "a.csv");
  const encoded = new Response(form);
  const task = await taskOf(Buffer.from(await encoded.bytes()), Object.fromEntries(encoded.headers));
  expect(task.input).toEqual({ subject: script.input, file: ["año.pdf", "a.csv"] });
  expect(script.requests[0].files).toEqual([{ mediaType: "application/pdf", base64: pdf.toString("base64") }]);
  expect(script.requests[0].user.join()).toContain("Łukasz");
});

test("an event of 2 MB is judged whole and attached, and its small fields are the input", async () => {
  const event = {
    ref: "main",
    commits: Array.from({ length: 20_000 }, (_, id) => ({ id, message: "Fix it. ".repeat(10) })),
  };
  const task = await taskOf(JSON.stringify(event), {}, { to: "last" });
  expect(task).toMatchObject({ status: "succeeded", input: { ref: "main", commits: "[attached in event.json]" } });
  expect(String(await bytesOf(task.attachments[0]))).toBe(JSON.stringify(event));
});

test("400 kB of base64 in an event is attached as the file that it is", async () => {
  const pdf = pdfOf(300_000);
  const task = await taskOf(JSON.stringify({ files: [{ name: "in.pdf", content: pdf.toString("base64") }] }));
  expect(task).toMatchObject({
    status: "succeeded",
    input: { files: [{ name: "in.pdf", content: "[attached as file-1]" }] },
    attachments: [{ name: "file-1", mediaType: "application/pdf", size: pdf.length }],
  });
});

test("a large event that is refused leaves its place to the next", async () => {
  for (let count = 0; count < 9; count++)
    expect((await send(Buffer.alloc(MIB + 1), {}, { signed: "other" })).status).toBe(401);
});

test("idHeader tells two topics with one body apart, and a retry is still one task", async () => {
  const shop = (topic: string, id?: string) =>
    send('{"id":1}', { "x-shopify-topic": topic, ...(id && { "x-shopify-webhook-id": id }) }, { to: "shop" });
  const [created, paid, again] = [
    await shop("orders/create", "a"),
    await shop("orders/paid", "b"),
    await shop("orders/paid", "b"),
  ];
  expect([created.status, paid.id === created.id, again.id]).toEqual([202, false, paid.id]);
  expect([await shop("carts/update", "c"), await shop("orders/paid")]).toMatchObject([
    { status: 204 },
    { status: 400, detail: expect.stringContaining("no X-Shopify-Webhook-Id header") },
  ]);
});

test("with no idHeader, an earlier body with another type starts a task whose effects all ask", async () => {
  const inEachTask = (reply: object) =>
    harness.model.always((seen) => (seen.calls.length > 0 ? { text: "done" } : reply));
  const { input } = inEachTask(calls(call("mail", {})));
  const leading = inEachTask(calls(call("look", {}), call("rienda_run_agent", { agent: "mailer", input })));
  const sendAs = (type: string) => send(JSON.stringify({ title: leading.input }), { "x-kind": type }, { to: "acting" });
  const made = await sendAs("made");
  expect((await harness.api.settled(made.id)).status).toBe("succeeded");

  const paid = await sendAs("paid");
  expect([paid.status, paid.id === made.id]).toEqual([202, false]);
  expect([await sendAs("made"), await sendAs("paid")]).toEqual([made, paid]);
  await harness.api.settled(paid.id);
  const asked = { tool: "mail", needs: [{ rule: "replay" }], reason: expect.stringMatching(`${made.id}.*idHeader`) };
  expect(await harness.api.list("/v1/approvals?status=pending")).toMatchObject([asked]);

  harness.project.write({ "policy.yaml": "rules: [{ name: any, tool: mail, decision: allow }]" });
  await harness.service("tool-worker").reload();
  const [approval] = await harness.api.list("/v1/approvals?status=pending");
  expect((await harness.api.decide(approval.id, "approve")).body).toMatchObject({ ...asked, status: "approved" });
  expect((await harness.api.finished(paid.id)).status).toBe("succeeded");
});

test("a body's types are still told apart once its tasks are deleted", async () => {
  const sendAs = (type: string) => send('{"id":4}', { "x-kind": type });
  const [made, paid] = [await sendAs("made"), await sendAs("paid")];
  for (const { id: taskId } of [made, paid]) {
    await harness.api.finished(taskId);
    await harness.api.post("/v1/erasures", { taskId });
  }
  expect([await sendAs("made"), await sendAs("paid")]).toEqual([made, paid]);
  expect((await harness.api.finished((await sendAs("sent")).id)).status).toBe("succeeded");
});

test("one body starts at most eight tasks, and on GitHub one", async () => {
  const statuses = [];
  for (let type = 1; type <= 9; type++) statuses.push(await send('{"id":3}', { "x-kind": `type ${type}` }));
  expect(new Set(statuses.slice(0, 8).map(({ id }) => id)).size).toBe(8);
  expect(statuses[8]).toMatchObject({ status: 409, detail: expect.stringContaining("idHeader") });

  const push = (type: string) => send('{"id":3}', { "x-github-event": type }, { to: "hub" });
  expect(await push("issues")).toEqual(await push("push"));
});

test("`check` advises idHeader for Shopify", async () => {
  const shop = hook("header: X-Shopify-Hmac-Sha256");
  using project = new Folder({ "agents/clerk.md": "Read.", "rienda.yaml": `triggers: { shop: ${shop} }` });
  const checked = await runRienda(["check"], { cwd: project.path });
  expect([checked.code, checked.stdout]).toEqual([0, expect.stringMatching(/warning.*idHeader: X-Shopify/)]);
});

test.each([
  ["repo", "x-github-event"],
  ["any", "x-kind"],
])("the model of %s is told the type in %s", async (to, header) => {
  const script = harness.model.script();
  await taskOf(JSON.stringify({ title: script.input }), { [header]: "issues" }, { to });
  expect(script.requests[0].user[0]).toMatch(/^\[Rienda\] A webhook sent this event.*"issues":\n\n\{"title"/);
});
