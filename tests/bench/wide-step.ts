// What one step of many gated calls costs, through parking, approving and running, and what others notice: `npm run bench:wide`.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { ApiClient } from "@rienda/testing";
import { startModel, startPostgres, startRienda } from "./contenders.ts";
import { drive, medianMs, quantile, runTask, usesOf } from "./load.ts";

const { values } = parseArgs({
  options: {
    widths: { type: "string", default: "100,1000" },
    stores: { type: "string", default: "Redis,PostgreSQL" },
    "one-process": { type: "boolean", default: false },
  },
});
const WIDTHS = values.widths.split(",").map(Number);
const VOTERS = 4;

const FILES = {
  "agents/wide.md":
    "---\ntools: [doubleWithFacts]\nbudget: { toolCalls: 2000, approvals: 2000, seconds: 3000 }\n---\nDouble.",
  "tools/doubleWithFacts.ts": `import { z } from "zod";
const line = (n, at) => "Order " + n + ", line " + at + ": " + "parcel ".repeat(140);
export default { description: "Doubles.", inputSchema: z.object({ n: z.number() }), effect: "irreversible", key: ({ n }) => n,
  facts: ({ n }) => ({ lines: Array.from({ length: 60 }, (_, at) => line(n, at)) }), execute: ({ n }) => ({ doubled: n * 2 }) };`,
  "policy.yaml": "rules:\n  - { tool: doubleWithFacts, decision: ask }\n  - { tool: double, decision: allow }",
};

type Rienda = Awaited<ReturnType<typeof startRienda>>;
let firstNumber = 0;

/** Any answer but a success, such as a 503, ends the run. */
async function wideStep({ rig: { api } }: Rienda, reviewer: ApiClient, width: number): Promise<void> {
  firstNumber += 10_000;
  const { id } = await api.post<{ id: string }>("/v1/tasks", { agent: "wide", input: `${firstNumber} 1 ${width} 0` });
  const atRest = async (): Promise<{ status: string; output?: string }> => {
    const task = await api.get<{ status: string }>(`/v1/tasks/${id}?wait=60`);
    return ["queued", "running"].includes(task.status) ? atRest() : task;
  };
  await atRest();
  for (let left = width; left > 0; ) {
    const { data } = await reviewer.get<{ data: { id: string }[] }>(
      `/v1/approvals?taskId=${id}&status=pending&limit=20`,
    );
    if (data.length === 0)
      throw new Error(`${left} calls were not parked: ${JSON.stringify(await atRest()).slice(0, 2000)}`);
    left -= data.length;
    const voter = async (): Promise<void> => {
      for (let next = data.pop(); next; next = data.pop())
        await reviewer.post(`/v1/approvals/${next.id}/decision`, { decision: "approve" });
    };
    await Promise.all(Array.from({ length: VOTERS }, voter));
  }
  const task = await atRest();
  if (task.output !== String(width * (2 * firstNumber + width - 1)))
    throw new Error(JSON.stringify(task).slice(0, 2000));
}

/** The CPU of every process, the stores' included, and all that the services have read and written. Linux only. */
function spentBy({ rig, as }: Rienda): { cpuMs: Record<string, number>; bytes: number } {
  const counts = rig.replicas.flatMap(({ child }) =>
    [...readFileSync(`/proc/${child.process.pid}/io`, "utf8").matchAll(/^[rw]char: (\d+)/gm)].map(([, count]) =>
      Number(count),
    ),
  );
  const uses = Object.entries(usesOf(as("wide").processes));
  return { cpuMs: Object.fromEntries(uses.map(([name, { cpuMs }]) => [name, cpuMs])), bytes: sum(counts) };
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}

console.log(
  "| Store | Calls | Seconds | CPU s | MB | Lone task, alone: p50 ms | Meanwhile: p50, p99, most |\n| --- | --- | --- | --- | --- | --- | --- |",
);
for (const store of values.stores.split(",")) {
  await using resources = new AsyncDisposableStack();
  const postgres = store === "PostgreSQL" ? await startPostgres(resources) : undefined;
  const env = { RIENDA_RATE_LIMIT: "100000", RIENDA_MAX_CALLS_PER_STEP: "4096" };
  const rienda = await startRienda(
    resources,
    await startModel(resources),
    env,
    postgres,
    values["one-process"] ? ["all"] : undefined,
  );
  const { rig } = rienda;
  rig.project.write(FILES);
  for (const replica of rig.replicas) await replica.reload();
  const keyOf = async (name: string, role: string): Promise<string> =>
    (await rig.api.post<{ secret: string }>("/v1/keys", { name, roles: [role] })).secret;
  const reviewer = new ApiClient(rig.api.url, await keyOf("reviewer", "approver"));
  const lone = { ...rienda.as("reader"), headers: { authorization: `Bearer ${await keyOf("lone", "submitter")}` } };
  await drive(lone, 16, (started) => started >= 500);
  await wideStep(rienda, reviewer, 200);

  for (const width of WIDTHS) {
    const before = spentBy(rienda);
    const seconds = (await medianMs(1, () => wideStep(rienda, reviewer, width))) / 1000;
    const after = spentBy(rienda);
    const cpu = Object.entries(after.cpuMs).map(
      ([name, ms]) => [name, (ms - (before.cpuMs[name] ?? 0)) / 1000] as const,
    );

    // The lone tasks run beside a second such step, so that their own cost is not counted above.
    const alone = await medianMs(50, () => runTask(lone));
    let isOver = false;
    const again = wideStep(rienda, reviewer, width).finally(() => {
      isOver = true;
    });
    const [{ latencies }] = await Promise.all([drive(lone, 1, () => isOver), again]);
    const cells = [
      ...[store, width, seconds.toFixed(1)],
      `${sum(cpu.map(([, spent]) => spent)).toFixed(1)}: ${cpu.map(([name, spent]) => `${name} ${spent.toFixed(1)}`).join(", ")}`,
      ...[((after.bytes - before.bytes) / 1e6).toFixed(0), alone.toFixed(0)],
      [0.5, 0.99, 1].map((share) => quantile(latencies, share).toFixed(0)).join(", "),
    ];
    console.log(`| ${cells.join(" | ")} |`);
  }
}
