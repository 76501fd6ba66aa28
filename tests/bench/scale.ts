// How Rienda behaves at size: `scale.ts [part...]`, where the parts are those of PARTS.

import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import type { ApprovalView, TaskView } from "@rienda/protocol/api";
import { type ApiClient, Child, examplePath, Folder, type Rig, runRienda } from "@rienda/testing";
import { type Contender, startModel, startRienda } from "./contenders.ts";
import { fairness } from "./fairness.ts";
import { drive, medianMs, medianMsOfEach, quantile, runTask, treeOf, usesOf, WARM_UP_TASKS } from "./load.ts";
import { callbacks, uploads } from "./long-work.ts";
import { manyTools } from "./many-tools.ts";
import { openApi } from "./openapi.ts";
import { origins } from "./origins.ts";
import { rekeying, takingTurns } from "./rekeying.ts";
import { killedWorker, slowCalls } from "./workers.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { parked: { type: "string", default: "100000" }, minutes: { type: "string", default: "10" } },
});

const UNLIMITED = { RIENDA_RATE_LIMIT: "100000" };

type Rienda = Awaited<ReturnType<typeof startRienda>>;
type Starter = (env?: Record<string, string>, services?: ["all"]) => Promise<Rienda>;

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

/** What the latest task's own keys take. The server's total moves too much to measure one task by. */
async function bytesOfLatest({ api, redis }: Rig): Promise<number> {
  const [{ id } = { id: "" }] = await api.list<TaskView>("/v1/tasks?limit=1");
  const keys = [`{rienda}:task:${id}`, `{rienda}:journal:${id}`];
  const sizes = await Promise.all(keys.map((key) => redis.client.memory("USAGE", key, "SAMPLES", 0)));
  return sizes.reduce((sum: number, bytes) => sum + Number(bytes), 0);
}

async function tenTimes(start: Starter): Promise<void> {
  const { rig, as } = await start();
  await drive(as("reader"), 64, (started) => started >= WARM_UP_TASKS);
  for (const [what, ...shapes] of [
    ["steps", { steps: 10 }, { steps: 100 }],
    ["parallel calls", { steps: 1, width: 12 }, { steps: 1, width: 120 }],
  ] as const) {
    const runs = shapes.map((shape) => () => runTask(as("reader"), shape));
    const [ms = 0, moreMs = 0] = await medianMsOfEach(9, runs);
    const moreBytes = await bytesOfLatest(rig);
    await runs[0]?.();
    const storage = moreBytes / (await bytesOfLatest(rig));
    console.log(
      `Ten times the ${what}: ${(moreMs / ms).toFixed(1)}× the time, prompts included, and ${storage.toFixed(1)}× the storage`,
    );
  }
}

async function slowModel(start: Starter, services?: ["all"]): Promise<void> {
  const [IN_FLIGHT, DELAY_MS, SECONDS] = [2000, 2000, 30];
  const contender = (await start({}, services)).as("reader");
  await drive(contender, 64, (started) => started >= WARM_UP_TASKS);
  const ceiling = async (): Promise<number> => (await drive(contender, 64, (_, seconds) => seconds >= 8)).perSecond;
  const before = await ceiling();

  // Tasks that all started at once would move in waves, so the lanes open over one task's length.
  const [taskMs, stop] = [4 * DELAY_MS, new AbortController()];
  let finished = 0;
  const lanes = Array.from({ length: IN_FLIGHT }, async (_, lane) => {
    await delay((lane / IN_FLIGHT) * taskMs);
    for (; !stop.signal.aborted; finished++) await runTask(contender, { delayMs: DELAY_MS });
  });
  await delay(2 * taskMs);
  const from = finished;
  await delay(SECONDS * 1000);
  const [rate, memory] = [(finished - from) / SECONDS, memoryOf(contender)];
  stop.abort();
  await Promise.all(lanes);
  const limits = `${before.toFixed(0)} and ${(await ceiling()).toFixed(0)} with no delay, before and after`;
  console.log(
    `2,000 in flight on a 2 s model, in ${services ? "one process" : "four services"}: ${rate.toFixed(0)} tasks/s, against an ideal of ${(IN_FLIGHT * 1000) / taskMs}, and ${limits}; MB: ${memory}`,
  );
}

async function parked(start: Starter): Promise<void> {
  const [few, many, count] = [await start(UNLIMITED), await start(UNLIMITED), Number(values.parked)];
  const park = ({ as }: Rienda, tasks: number): Promise<unknown> =>
    drive(as("gated"), 128, (started) => started >= tasks, { steps: 1, parks: true });
  const before = await storedBytes(many.rig);
  await park(many, count);
  console.log(`${count} parked: ${(((await storedBytes(many.rig)) - before) / count / 1000).toFixed(1)} kB each`);
  await park(few, 140);

  const apis = [few, many].map(({ rig }) => rig.api);
  const inbox = "/v1/approvals?status=pending&limit=50";
  const pending = await Promise.all(apis.map((api) => api.list<ApprovalView>(inbox)));
  const acts: [string, number, (api: ApiClient, which: number, index: number) => Promise<unknown>][] = [
    ["inbox", 300, (api) => api.list(inbox)],
    ["task list", 300, (api) => api.list("/v1/tasks?limit=50")],
    ["a lone task", 40, (_api, which) => runTask((which === 0 ? few : many).as("reader"))],
    ["decision", 40, (api, which, index) => api.decide(pending[which]?.[index]?.id ?? "", "reject")],
  ];
  for (const [what, times, act] of acts) {
    const [fewMs = 0, manyMs = 0] = await medianMsOfEach(
      times,
      apis.map((api, which) => (index) => act(api, which, index)),
    );
    console.log(`  ${what}: ${manyMs.toFixed(1)} ms, against ${fewMs.toFixed(1)} ms with about 100 parked`);
  }
  const cpuMs = (): number =>
    Object.values(usesOf(many.as("gated").processes)).reduce((sum, use) => sum + use.cpuMs, 0);
  await delay(20_000);
  const idleFrom = cpuMs();
  await delay(30_000);
  console.log(`  idle, all four services and Redis: ${((cpuMs() - idleFrom) / 300).toFixed(1)}% of a core`);
}

async function recount(start: Starter): Promise<void> {
  const TASKS = 20_000;
  const { rig, as } = await start(UNLIMITED, ["all"]);
  await drive(as("reader"), 64, (started) => started >= TASKS);
  for (const [what, tool] of [
    ["a read that every task calls three times", "double"],
    ["a glob that matches no read", "other*"],
  ]) {
    rig.project.write({ "policy.yaml": `limits: [{ tool: "${tool}", max: 1000000, window: 1d }]` });
    const ms = await medianMs(1, () => rig.service("all").reload());
    console.log(`With ${TASKS} tasks stored, a new limit on ${what} is in force after ${(ms / 1000).toFixed(1)} s`);
  }
}

function memoryOf({ processes }: Contender): string {
  return Object.entries(usesOf(processes))
    .map(([name, { megabytes }]) => `${name} ${megabytes.toFixed(0)}`)
    .join(", ");
}

async function soak(start: Starter): Promise<void> {
  const { rig, as } = await start();
  rig.project.write({ "rienda.yaml": "retention: 10s\nledgerRetention: 10s" });
  await rig.service("orchestrator").reload();
  for (let minute = 1; minute <= Number(values.minutes); minute++) {
    const { perSecond } = await drive(as("reader"), 64, (_, seconds) => seconds >= 60);
    console.log(`Soak, minute ${minute}: ${perSecond.toFixed(0)} tasks/s; MB: ${memoryOf(as("reader"))}`);
  }
}

/** Finished tasks are deleted at once, so that Redis holds the work in flight and not the record. */
async function memoryOfOne(start: Starter): Promise<void> {
  const { rig, as } = await start({}, ["all"]);
  rig.project.write({ "rienda.yaml": "retention: 1s\nledgerRetention: 1s" });
  await rig.service("all").reload();
  const trees = (): number[] => Object.values(as("reader").processes).map((pid) => treeOf(pid).megabytes);
  const samples: number[][] = [];
  using _sampling = setInterval(() => samples.push(trees()), 2000);
  await drive(as("reader"), 64, (_, seconds) => seconds >= 60);
  const totals = samples.map(([own = 0, redis = 0]) => own + redis);
  const [median, most, redis] = [quantile(totals, 0.5), Math.max(...totals), samples.at(-1)?.[1] ?? 0].map(Math.round);
  console.log(
    `One process with its runners and Redis, 64 in flight: ${median} MB, and ${most} at most; Redis has ${redis}`,
  );
}

const PARTS: Record<string, (start: Starter) => Promise<void>> = {
  "start-up": startUp,
  "ten-times": tenTimes,
  "slow-model": slowModel,
  "slow-model-one": (start) => slowModel(start, ["all"]),
  parked,
  callbacks: (start) => callbacks(start, Number(values.parked)),
  uploads,
  "many-tools": manyTools,
  openapi: openApi,
  fairness,
  "killed-worker": killedWorker,
  "slow-calls": slowCalls,
  origins,
  recount,
  rekeying: async (start) => rekeying((await start(UNLIMITED, ["all"])).rig),
  "taking-turns": async (start) => takingTurns((await start(UNLIMITED)).rig),
  soak,
  "memory-one": memoryOfOne,
};

for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  await using resources = new AsyncDisposableStack();
  const part = PARTS[name];
  if (!part) throw new Error(`There is no part ${name}. Use ${Object.keys(PARTS).join(", ")}.`);
  await part(async (env, services) => startRienda(resources, await startModel(resources), env, undefined, services));
}
