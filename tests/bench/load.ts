import { readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { json } from "node:stream/consumers";

export interface Target {
  url: string;
  headers?: Record<string, string>;
  fields?: object;
}

/** What the model is to do. */
export interface Shape {
  steps?: number;
  width?: number;
  delayMs?: number;
  /** The task parks on its first call instead of ending. */
  parks?: boolean;
}

/** Enough for most of V8's optimising, whose CPU would otherwise be charged to the first round. */
export const WARM_UP_TASKS = 1500;

const agent = new Agent({ keepAlive: true });
let submitted = 0;

/** Submits one task, waits for it, and checks its result. */
export async function runTask(
  { url, headers, fields }: Target,
  { steps = 3, width = 1, delayMs = 0, parks }: Shape = {},
): Promise<void> {
  const n = ++submitted;
  const answer = (await new Promise<unknown>((resolve, reject) => {
    const options = { method: "POST", agent, headers: { "content-type": "application/json", ...headers } };
    request(url, options, (response) => resolve(json(response)))
      .on("error", reject)
      .end(JSON.stringify({ ...fields, input: `${n} ${steps} ${width} ${delayMs}` }));
  })) as { output?: string; status?: string };
  const calls = steps * width;
  const isRight = parks ? answer.status === "waiting" : answer.output === String(calls * (2 * n + calls - 1));
  if (!isRight) throw new Error(`Task ${n} gave ${JSON.stringify(answer)}`);
}

export interface Run {
  perSecond: number;
  /** In milliseconds. */
  latencies: number[];
}

type IsOver = (started: number, seconds: number) => boolean;

/** Keeps `inFlight` tasks going until `isOver` says so, and lets those under way finish. */
export function drive(target: Target, inFlight: number, isOver: IsOver, shape?: Shape): Promise<Run> {
  return inLanes(inFlight, isOver, () => runTask(target, shape));
}

/** As `drive`, for any kind of work. */
export async function inLanes(inFlight: number, isOver: IsOver, act: () => Promise<void>): Promise<Run> {
  const latencies: number[] = [];
  const begin = performance.now();
  let started = 0;
  const lanes = Array.from({ length: inFlight }, async () => {
    while (!isOver(started, (performance.now() - begin) / 1000)) {
      started++;
      const at = performance.now();
      await act();
      latencies.push(performance.now() - at);
    }
  });
  await Promise.all(lanes);
  return { perSecond: (latencies.length * 1000) / (performance.now() - begin), latencies };
}

export function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

export async function medianMs(times: number, act: (index: number) => Promise<unknown>): Promise<number> {
  const samples: number[] = [];
  for (let index = 0; index < times; index++) {
    const at = performance.now();
    await act(index);
    samples.push(performance.now() - at);
  }
  return quantile(samples, 0.5);
}

/** The two take turns, because the machine's speed drifts. */
export async function medianMsOfEach(times: number, acts: ((index: number) => Promise<unknown>)[]): Promise<number[]> {
  const samples = acts.map((): number[] => []);
  for (let index = 0; index < times; index++)
    for (const [which, act] of acts.entries()) samples[which]?.push(await medianMs(1, () => act(index)));
  return samples.map((each) => quantile(each, 0.5));
}

export interface Use {
  cpuMs: number;
  megabytes: number;
}

/** CPU with the process's children, and its own resident memory. Linux only. */
function useOf(pid: number | undefined): Use {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, "utf8");
  const [user, system] = read("stat").split(") ")[1]?.split(" ").slice(11, 13).map(Number) ?? [];
  const children = (read(`task/${pid}/children`).match(/\d+/g) ?? []).map((child) => useOf(Number(child)).cpuMs);
  const cpuMs = children.reduce((sum, ms) => sum + ms, ((user ?? 0) + (system ?? 0)) * 10);
  return { cpuMs, megabytes: Number(/^VmRSS:\s*(\d+)/m.exec(read("status"))?.[1] ?? 0) / 1024 };
}

export function usesOf(processes: Record<string, number | undefined>): Record<string, Use> {
  return Object.fromEntries(Object.entries(processes).map(([name, pid]) => [name, useOf(pid)]));
}

/** The memory of a process and all below it. A page that several share, such as Node's own code, counts once. */
export function treeOf(pid: number | undefined): { processes: number; megabytes: number } {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, "utf8");
  const own = { processes: 1, megabytes: Number(/^Pss:\s*(\d+)/m.exec(read("smaps_rollup"))?.[1] ?? 0) / 1024 };
  return (read(`task/${pid}/children`).match(/\d+/g) ?? [])
    .map((child) => treeOf(Number(child)))
    .reduce(
      (sum, one) => ({ processes: sum.processes + one.processes, megabytes: sum.megabytes + one.megabytes }),
      own,
    );
}
