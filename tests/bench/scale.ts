// How Rienda behaves at size: `scale.ts [part...]`, where the parts are those of PARTS.
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import type { ApprovalView } from "@rienda/core/api";
import { Child, examplePath, Folder, type Rig, runRienda } from "@rienda/testing";
import { startModel, startRienda } from "./contenders.ts";
import { drive, quantile, runTask, type Shape, usesOf } from "./load.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { parked: { type: "string", default: "100000" }, minutes: { type: "string", default: "10" } },
});

type Rienda = Awaited<ReturnType<typeof startRienda>>;

async function medianMs(times: number, act: (index: number) => Promise<unknown>): Promise<number> {
  const samples: number[] = [];
  for (let index = 0; index < times; index++) {
    const at = performance.now();
    await act(index);
    samples.push(performance.now() - at);
  }
  return quantile(samples, 0.5);
}

async function storedBytes({ redis }: Rig): Promise<number> {
  const info = await redis.client.info("memory");
  return Number(/used_memory:(\d+)/.exec(info)?.[1]) - Number(/mem_not_counted_for_evict:(\d+)/.exec(info)?.[1]);
}

async function startUp(): Promise<void> {
  console.log(`rienda --help: ${(await medianMs(9, () => runRienda(["--help"]))).toFixed(0)} ms`);
  using desk = new Folder({}, examplePath("refund-desk"));
  const samples: number[] = [];
  for (let run = 0; run < 3; run++) {
    const at = performance.now();
    const dev = Child.rienda(["dev"], { cwd: desk.path, env: { PORT: "0" } });
    await dev.prints(/Rienda is ready/);
    samples.push(performance.now() - at);
    await dev.stop("SIGTERM");
  }
  console.log(`rienda dev, until ready: ${quantile(samples, 0.5).toFixed(0)} ms`);
}

async function tenTimes({ rig, as }: Rienda): Promise<void> {
  const RUNS = 5;
  async function cost(shape: Shape): Promise<[ms: number, bytes: number]> {
    const before = await storedBytes(rig);
    return [await medianMs(RUNS, () => runTask(as("reader"), shape)), ((await storedBytes(rig)) - before) / RUNS];
  }
  await drive(as("reader"), 64, (started) => started >= 400);
  for (const [what, small, large] of [
    ["steps", { steps: 10 }, { steps: 100 }],
    ["parallel calls", { steps: 1, width: 12 }, { steps: 1, width: 120 }],
  ] as const) {
    const [[ms, bytes], [moreMs, moreBytes]] = [await cost(small), await cost(large)];
    console.log(
      `Ten times the ${what}: ${(moreMs / ms).toFixed(1)}× the time, prompts included, and ${(moreBytes / bytes).toFixed(1)}× the storage`,
    );
  }
}

async function slowModel({ as }: Rienda): Promise<void> {
  const [IN_FLIGHT, DELAY_MS] = [2000, 2000];
  const contender = as("reader");
  await drive(contender, 64, (started) => started >= 1500);
  const ceiling = (await drive(contender, 64, (_, seconds) => seconds >= 8)).perSecond;
  const { latencies } = await drive(contender, IN_FLIGHT, (started) => started >= IN_FLIGHT * 2.5, {
    delayMs: DELAY_MS,
  });
  // Little's law, on tasks from the middle of the run, when it was neither filling nor draining.
  const rate = (IN_FLIGHT * 1000) / quantile(latencies.slice(IN_FLIGHT, IN_FLIGHT * 1.5), 0.5);
  const ideal = (IN_FLIGHT * 1000) / (4 * DELAY_MS);
  console.log(
    `2,000 in flight on a 2 s model: ${rate.toFixed(0)} tasks/s, against an ideal of ${ideal} and ${ceiling.toFixed(0)} with no delay`,
  );
}

async function parked({ rig, as }: Rienda): Promise<void> {
  const contender = as("gated");
  const park = (count: number): Promise<unknown> =>
    drive(contender, 128, (started) => started >= count, { steps: 1, parks: true });
  async function latencies(): Promise<string> {
    const inbox = (): Promise<ApprovalView[]> => rig.api.list("/v1/approvals?status=pending&limit=50");
    const pending = await inbox();
    const [inboxMs, tasksMs] = [
      await medianMs(200, inbox),
      await medianMs(200, () => rig.api.list("/v1/tasks?limit=50")),
    ];
    const decisionMs = await medianMs(40, async (index) => rig.api.decide(pending[index]?.id ?? "", "reject"));
    return `inbox ${inboxMs.toFixed(1)} ms, task list ${tasksMs.toFixed(1)} ms, decision ${decisionMs.toFixed(1)} ms`;
  }
  await park(140);
  await latencies();
  console.log(`100 parked: ${await latencies()}`);

  const [count, before] = [Number(values.parked), await storedBytes(rig)];
  await park(count);
  console.log(
    `${count} parked: ${await latencies()}; ${(((await storedBytes(rig)) - before) / count / 1000).toFixed(1)} kB each`,
  );
  const cpuMs = (): number => Object.values(usesOf(contender.processes)).reduce((sum, use) => sum + use.cpuMs, 0);
  await delay(5000);
  const idleFrom = cpuMs();
  await delay(10_000);
  console.log(`Idle, all four services and Redis: ${((cpuMs() - idleFrom) / 100).toFixed(1)}% of a core`);
}

async function soak({ rig, as }: Rienda): Promise<void> {
  rig.project.write({ "rienda.yaml": "retention: 10s" });
  await rig.service("orchestrator").reload();
  const contender = as("reader");
  for (let minute = 1; minute <= Number(values.minutes); minute++) {
    const { perSecond } = await drive(contender, 64, (_, seconds) => seconds >= 60);
    const memory = Object.entries(usesOf(contender.processes)).map(
      ([name, { megabytes }]) => `${name} ${megabytes.toFixed(0)}`,
    );
    console.log(`Soak, minute ${minute}: ${perSecond.toFixed(0)} tasks/s; MB: ${memory.join(", ")}`);
  }
}

const PARTS: Record<string, (rienda: Rienda) => Promise<void>> = {
  "ten-times": tenTimes,
  "slow-model": slowModel,
  parked,
  soak,
};

for (const name of positionals.length > 0 ? positionals : ["start-up", ...Object.keys(PARTS)]) {
  await using resources = new AsyncDisposableStack();
  const part = PARTS[name];
  if (name === "start-up") await startUp();
  else if (part) await part(await startRienda(resources, await startModel(resources), { RIENDA_RATE_LIMIT: "100000" }));
  else throw new Error(`There is no part ${name}. Use start-up, ${Object.keys(PARTS).join(", ")}.`);
}
