import { freePort } from "@rienda/runner/free-port";
import { ADMIN_KEY, call, calls, MOCK_KEY, type Rig, serve, until } from "@rienda/testing";
import { afterAll, expect, test } from "vitest";
import { BASIC_PROJECT, callTool, tool, useRig } from "./workbench.ts";

const spans = [];
const collector = await serve(({ body }) => {
  for (const span of (JSON.parse(body).resourceSpans ?? []).flatMap(({ scopeSpans }) =>
    scopeSpans.flatMap((scope) => scope.spans),
  )) {
    spans.push({
      ...span,
      attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
    });
  }
  return { status: 200, body: {} };
});
afterAll(() => collector[Symbol.asyncDispose]());

let rig: Rig;
const env = {
  OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
  OTEL_BSP_SCHEDULE_DELAY: "20",
  RIENDA_TRACE_CONTENT: "true",
};
const context = tool(`effect: "read", inputSchema: z.object({}), execute: (_args, ctx) => ctx.traceparent`);
useRig({ files: { ...BASIC_PROJECT, "tools/context.ts": context }, env }, (started) => {
  rig = started;
});

// Whether a job waits long enough for a `queue` span depends on the machine's load.
const spansOf = (traceId: string) => spans.filter((span) => span.traceId === traceId && span.name !== "queue");

function tree(traceId: string, parentSpanId?: string): unknown[] {
  const children = spansOf(traceId).filter((span) => span.parentSpanId === parentSpanId);
  return children
    .sort((a, b) => a.name.localeCompare(b.name))
    .map(({ name, spanId }) => {
      const below = tree(traceId, spanId);
      return below.length > 0 ? { [name]: below } : name;
    });
}

test("each task is one trace across a restart and a wait, with its budget and observations", async () => {
  const start = () =>
    rig.api.run({
      agent: "worker",
      input: rig.model.script(calls(call("echo", { text: "hi" })), calls(call("pay", { amount: 5 }))).input,
    });
  const [task, other] = await Promise.all([start(), start()]);
  await until("the spans before the wait", () => [task, other].every(({ traceId }) => spansOf(traceId).length === 4));
  await rig.crashEverything();

  const decider = { traceId: "ab".repeat(16), spanId: "cd".repeat(8) };
  await rig.api.send(
    "POST",
    `/v1/approvals/${task.waitingOn[0].id}/decision`,
    { decision: "approve" },
    { traceparent: `00-${decider.traceId}-${decider.spanId}-01` },
  );
  await rig.api.decide(other.waitingOn[0].id, "reject");
  const expected = [
    {
      "invoke_agent worker": [
        { "step 1": ["chat mock", "execute_tool echo"] },
        { "step 2": ["approval pay", "chat mock", "execute_tool pay"] },
        { "step 3": ["chat mock"] },
      ],
    },
  ];
  for (const { traceId } of [task, other]) await expect.poll(() => tree(traceId)).toEqual(expected);
  expect(spans).toHaveLength(20);
  expect(spans.filter(({ status }) => status.code === 2)).toEqual([]);

  const span = (name: string) => spansOf(task.traceId).find((candidate) => candidate.name === name);
  expect(span("step 2").attributes).toMatchObject({
    "rienda.budget.steps.used": 2,
    "rienda.budget.steps.left": 23,
    "rienda.budget.approvals.used": 1,
  });
  expect(span("execute_tool echo").attributes).toMatchObject({
    "rienda.verdict": "allow",
    "gen_ai.tool.call.arguments": '{"text":"hi"}',
    "gen_ai.tool.call.result": "hi",
  });
  expect(span("chat mock").attributes["gen_ai.usage.input_tokens"]).toBeGreaterThan(0);
  expect(span("approval pay")).toMatchObject({
    links: [decider],
    attributes: { "rienda.approval.status": "approved" },
  });

  const logged = rig.logs
    .split("\n")
    .filter((line) => line.includes(task.id))
    .map((line) => JSON.parse(line));
  expect(new Set(logged.map(({ service }) => service))).toEqual(
    new Set(["api", "orchestrator", "tool-worker", "approvals"]),
  );
  expect(new Set(logged.map(({ traceId }) => traceId))).toEqual(new Set([task.traceId]));
  for (const secret of [ADMIN_KEY, MOCK_KEY, "script-1", "Do as you are asked"])
    expect(rig.logs + JSON.stringify(spans)).not.toContain(secret);
});

test("a caller's trace is continued, and a failed and resumed task leaves no orphan", async () => {
  const [traceId, callerSpan] = ["12".repeat(16), "34".repeat(8)];
  const script = rig.model.script({ status: 401, body: { error: { message: "No." } } });
  const { body } = await rig.api.send(
    "POST",
    "/v1/tasks?wait=60",
    { agent: "worker", input: script.input },
    { traceparent: `00-${traceId}-${callerSpan}-01` },
  );
  expect(body).toMatchObject({ status: "failed", traceId });
  await rig.api.post(`/v1/tasks/${body.id}/resume`);
  const step = { "step 1": ["chat mock"] };
  await expect
    .poll(() => tree(traceId, callerSpan))
    .toEqual([{ "invoke_agent worker": [{ "invoke_agent worker": [step] }, step] }]);
  expect(
    spansOf(traceId)
      .filter(({ status }) => status.code === 2)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(["chat mock", "invoke_agent worker"]);
});

test("a tool is handed its own span's context, and a direct call leaves no orphan", async () => {
  const { traceId, output } = await callTool(rig, "context");
  await expect.poll(() => tree(traceId)).toEqual([{ direct_call: ["execute_tool context"] }]);
  expect(output).toBe(`00-${traceId}-${spansOf(traceId).find(({ name }) => name.startsWith("execute"))?.spanId}-01`);
});

test("a pause is a span of the task that it held", async () => {
  const pause = await rig.api.post("/v1/pauses", { reason: "Wait." });
  const { id, traceId, waitingOn } = await callTool(rig, "pay", { amount: 1 });
  await rig.api.decide(waitingOn[0].id, "approve");
  await expect.poll(() => rig.api.get(`/v1/tasks/${id}`)).toMatchObject({ waitingOn: [{ id: pause.id }] });
  await rig.api.ok("DELETE", `/v1/pauses/${pause.id}`);
  await expect.poll(() => tree(traceId)).toEqual([{ direct_call: ["approval pay", "execute_tool pay", "pause pay"] }]);
  expect(spansOf(traceId).find(({ name }) => name === "pause pay").attributes["rienda.pause.id"]).toBe(pause.id);
});

test("prompts are recorded only if switched on, one switch turns all content off, and no metric label comes from the model", async () => {
  const port = await freePort();
  await Promise.all(["orchestrator", "tool-worker"].map((name) => rig.remove(rig.service(name))));
  const metrics = {
    OTEL_METRICS_EXPORTER: "prometheus",
    OTEL_EXPORTER_PROMETHEUS_HOST: "127.0.0.1",
    OTEL_EXPORTER_PROMETHEUS_PORT: String(port),
  };
  await Promise.all([
    rig.add("orchestrator", { env: { RIENDA_TRACE_PROMPTS: "true", OTEL_SERVICE_NAME: "desk", ...metrics } }),
    // An empty variable counts as unset.
    rig.add("tool-worker", { env: { RIENDA_TRACE_CONTENT: "" } }),
  ]);
  const script = rig.model.script(calls(call("echo", { text: "hi" }), call("invented")));
  const { traceId } = await rig.api.run({ agent: "worker", input: script.input });
  await expect.poll(() => spansOf(traceId)).toHaveLength(7);
  const attributesOf = (name: string) => spansOf(traceId).find((span) => span.name === name)?.attributes;
  const [input, output] = ["input", "output"].map((way) =>
    JSON.parse(attributesOf("chat mock")[`gen_ai.${way}.messages`]),
  );
  expect(input.at(-1)).toEqual({ role: "user", parts: [{ type: "text", content: script.input }] });
  expect(output).toMatchObject([{ role: "assistant", finish_reason: "tool_call" }]);
  expect(output[0].parts[0]).toMatchObject({ type: "tool_call", name: "echo", arguments: { text: "hi" } });
  expect(Object.keys(attributesOf("execute_tool echo")).filter((name) => /arguments|result/.test(name))).toEqual([]);

  await callTool(rig, "pay", { amount: 1 });
  const scraped = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect(scraped).toContain('service_name="desk-orchestrator"');
  expect(scraped).toMatch(/^rienda_tasks_total\{agent="worker",outcome="succeeded".*\} 1$/m);
  expect(scraped).toMatch(/^rienda_approvals_pending(\{.*\})? 1$/m);
  expect(scraped).toMatch(/^rienda_policy_versions(\{.*\})? 1$/m);
  expect(scraped).not.toMatch(/invented|task_\w{20}/);
});
