// Rienda beside bare BullMQ and Restate, on the same work. Rounds are interleaved: only ratios within a run mean anything.

import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { freePort } from "@rienda/runner/free-port";
import type { TestPostgres } from "@rienda/testing";
import { type Contender, startBullmq, startModel, startPostgres, startRestate, startRienda } from "./contenders.ts";
import { drive, quantile, treeOf, usesOf, WARM_UP_TASKS } from "./load.ts";

const IN_FLIGHT = 64;
const LONE_TASKS = 25;
const WARM_UP_TURNS = 2;

const { values } = parseArgs({
  options: {
    rounds: { type: "string", default: "9" },
    seconds: { type: "string", default: "3" },
    only: { type: "string", default: "" },
    /** Another checkout, installed, to run beside this one. */
    against: { type: "string" },
  },
});

await using resources = new AsyncDisposableStack();
const model = await startModel(resources);
type Rienda = Awaited<ReturnType<typeof startRienda>>;

/** One installation serves both kinds of task. */
function readsAndWrites(name: string, start: () => Promise<Rienda>): Record<string, () => Promise<Contender>> {
  let started: Promise<Rienda> | undefined;
  const as = (agent: string) => async (): Promise<Contender> => {
    started ??= start();
    return (await started).as(agent);
  };
  return { [`${name}, reads`]: as("reader"), [`${name}, irreversible`]: as("writer") };
}

async function startOtherCheckout(services?: ["all"]): Promise<Rienda> {
  const other = await import(resolve(values.against ?? "", "tests/bench/contenders.ts"));
  return (other.startRienda as typeof startRienda)(resources, model, {}, undefined, services);
}

const SHAPES = { "Four services": undefined, "One process": ["all"] as ["all"] };
const EXPORTING = { OTEL_EXPORTER_OTLP_ENDPOINT: model };

function startersOf([shape, services]: [string, ["all"] | undefined]): Record<string, () => Promise<Contender>> {
  const start = (env = {}, postgres?: TestPostgres): Promise<Rienda> =>
    startRienda(resources, model, env, postgres, services);
  return {
    ...readsAndWrites(shape, start),
    ...readsAndWrites(`${shape} on PostgreSQL`, async () => start({}, await startPostgres(resources))),
    ...(values.against && readsAndWrites(`${shape} of the other checkout`, () => startOtherCheckout(services))),
    [`${shape}, every span exported`]: async () => (await start(EXPORTING)).as("reader"),
  };
}

const STARTERS: Record<string, () => Promise<Contender>> = {
  ...Object.assign({}, ...Object.entries(SHAPES).map(startersOf)),
  "Four services, dead collector": async () =>
    (await startRienda(resources, model, { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}` })).as(
      "reader",
    ),
  "BullMQ, generateText": () => startBullmq(resources, model, false),
  "BullMQ, provider": () => startBullmq(resources, model, true),
  "Restate, generateText": () => startRestate(resources, model, false),
  "Restate, provider": () => startRestate(resources, model, true),
};

interface Entry {
  name: string;
  contender: Contender;
  rates: number[];
  lone: number[];
  tasks: number;
  cpuMs: Map<string, number>;
}

const entries: Entry[] = [];
for (const [name, start] of Object.entries(STARTERS)) {
  if (!new RegExp(values.only).test(name)) continue;
  entries.push({ name, contender: await start(), rates: [], lone: [], tasks: 0, cpuMs: new Map() });
}

// They warm up by turns too, so that none has been idle for much longer than another.
for (let turn = 0; turn < WARM_UP_TURNS; turn++)
  for (const { contender } of entries) await drive(contender, IN_FLIGHT, (started) => started >= WARM_UP_TASKS);

for (let round = 0; round < Number(values.rounds); round++) {
  for (const entry of round % 2 === 0 ? entries : entries.toReversed()) {
    const { contender, cpuMs } = entry;
    const before = usesOf(contender.processes);
    const { perSecond, latencies } = await drive(
      contender,
      IN_FLIGHT,
      (_, seconds) => seconds >= Number(values.seconds),
    );
    for (const [name, use] of Object.entries(usesOf(contender.processes)))
      cpuMs.set(name, (cpuMs.get(name) ?? 0) + use.cpuMs - (before[name]?.cpuMs ?? 0));
    entry.tasks += latencies.length;
    entry.rates.push(perSecond);
    entry.lone.push(...(await drive(contender, 1, (started) => started >= LONE_TASKS)).latencies);
  }
}

console.log(
  `${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}. A task is 4 model turns and 3 tool calls.\n`,
);
console.log(
  "| Contender | Tasks/s, median (range) | Lone p50 ms | p99 ms | CPU ms a task | Resident MB | In all, shared pages once |\n| --- | --- | --- | --- | --- | --- | --- |",
);
for (const { name, contender, rates, lone, tasks, cpuMs } of entries) {
  const total = [...cpuMs.values()].reduce((sum, ms) => sum + ms, 0);
  const cells = [
    name,
    `${quantile(rates, 0.5).toFixed(0)} (${Math.min(...rates).toFixed(0)} to ${Math.max(...rates).toFixed(0)})`,
    ...[0.5, 0.99].map((share) => quantile(lone, share).toFixed(1)),
    `${(total / tasks).toFixed(1)}: ${[...cpuMs].map(([process, ms]) => `${process} ${(ms / tasks).toFixed(1)}`).join(", ")}`,
    Object.entries(usesOf(contender.processes))
      .map(([process, { megabytes }]) => `${process} ${megabytes.toFixed(0)}`)
      .join(", "),
    Object.values(contender.processes)
      .reduce((sum: number, pid) => sum + treeOf(pid).megabytes, 0)
      .toFixed(0),
  ];
  console.log(`| ${cells.join(" | ")} |`);
}

const KINDS = ["reads", "irreversible"];
const RATIOS = Object.keys(SHAPES).flatMap((shape) => [
  ...["generateText", "provider"].flatMap((way) => [
    [`${shape}, reads`, `BullMQ, ${way}`],
    ...KINDS.map((kind) => [`${shape}, ${kind}`, `Restate, ${way}`]),
  ]),
  ...["every span exported", "dead collector"].map((name) => [`${shape}, ${name}`, `${shape}, reads`]),
  ...KINDS.flatMap((kind) => [
    [`${shape} on PostgreSQL, ${kind}`, `${shape}, ${kind}`],
    [`${shape}, ${kind}`, `${shape} of the other checkout, ${kind}`],
  ]),
]);
console.log("\n| Contender | Against | Tasks/s, median of the rounds' ratios | Lone p50 |\n| --- | --- | --- | --- |");
for (const pair of RATIOS) {
  const [one, other] = pair.map((name) => entries.find((entry) => entry.name === name));
  if (!one || !other) continue;
  const rate = quantile(
    one.rates.map((perSecond, round) => perSecond / (other.rates[round] ?? Number.NaN)),
    0.5,
  );
  const lone = quantile(one.lone, 0.5) / quantile(other.lone, 0.5);
  console.log(`| ${one.name} | ${other.name} | ${rate.toFixed(2)}× | ${lone.toFixed(2)}× |`);
}
