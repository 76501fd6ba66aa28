// Runs the examples against a real language model: the one in RIENDA_MODEL, or else a small local one.
// It passes if Rienda kept its promises. How well the model did is printed, and not judged.
import { setTimeout as delay } from "node:timers/promises";
import { isFinal } from "@rienda/core";
import type { ApprovalView, TaskView } from "@rienda/core/api";
import { ApiClient, Child, examplePath, Folder } from "@rienda/testing";
import { startLocalModel } from "./model-server.ts";

const SCENARIOS: Record<string, { agent: string; file: string; stream: boolean }> = {
  "refund-desk": { agent: "support", file: "inbox.json", stream: true },
  lab: { agent: "lab", file: "objective.txt", stream: false },
};

/** A model on a small CPU takes far longer than the examples' own budgets allow. */
const BUDGET = { seconds: 1800 };

/** Rejects whatever is parked, so that only what policy allows may reach the ledger. */
async function superviseTask(api: ApiClient, taskId: string): Promise<TaskView> {
  for (;;) {
    const task = await api.get<TaskView>(`/v1/tasks/${taskId}?wait=30`);
    if (isFinal(task)) return task;
    for (const { id } of await api.list<ApprovalView>(`/v1/approvals?taskId=${taskId}&status=pending`)) {
      await api.decide(id, "reject", { note: "Outside the refund window." });
    }
    await delay(100);
  }
}

async function brokenPromises(api: ApiClient, task: TaskView): Promise<string[]> {
  const [events, effects] = await Promise.all([api.events(task.id), api.effects(task.id)]);
  const count = (type: string): number => events.filter((event) => event.type === type).length;
  const done = effects.filter(({ status }) => status === "done");
  const checks: [holds: boolean, otherwise: string][] = [
    [task.usage.steps > 0, "the model never replied"],
    [task.error?.code !== "model_error", "the model's server refused a request"],
    [
      task.error?.code === "budget_exhausted" || count("call.requested") === count("call.observed"),
      "a call has no observation",
    ],
    [new Set(done.map(({ key }) => key)).size === done.length, "an effect was repeated"],
    [effects.every(({ key }) => key === "P-1001"), "a refund outside the window ran without approval"],
  ];
  return checks.flatMap(([holds, otherwise]) => (holds ? [] : otherwise));
}

async function play(example: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const scenario = SCENARIOS[example];
  if (!scenario) return [`there is no such scenario; use ${Object.keys(SCENARIOS).join(" or ")}`];
  console.log(`\n=== ${example} on ${env.RIENDA_MODEL}`);
  using project = new Folder({}, examplePath(example));
  await using dev = Child.rienda(["dev"], { cwd: project.path, env: { ...env, PORT: "0", REDIS_URL: "" } });
  const [, url = ""] = await dev.prints(/API +(http:\S+)/);
  const api = new ApiClient(url, project.read(".rienda/admin-key").trim());

  const { agent, file, stream } = scenario;
  const { id: taskId } = await api.submit({ agent, input: project.read(file), budget: BUDGET, stream });
  await using run = Child.rienda(["tasks", "follow", taskId], { cwd: project.path });
  run.process.stdout?.pipe(process.stdout, { end: false });
  const broken = await brokenPromises(api, await superviseTask(api, taskId));
  await run.exited;
  await dev.stop("SIGTERM");
  return broken;
}

const local = process.env.RIENDA_MODEL ? undefined : await startLocalModel();
try {
  const env = { ...process.env, ...(local && { ...local.env, RIENDA_CONTEXT_WINDOW: "8192" }) };
  for (const example of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS)) {
    const broken = await play(example, env);
    console.log(
      broken.length === 0 ? `\nPASS ${example}: Rienda's promises held.` : `\nFAIL ${example}: ${broken.join("; ")}.`,
    );
    if (broken.length > 0) process.exitCode = 1;
  }
} finally {
  await local?.stop();
}
