import type { TaskView } from "@rienda/protocol/api";
import type { Rig } from "@rienda/testing";
import { quantile } from "./load.ts";

const EFFECTS = 20_000;
const IN_FLIGHT = 64;
const CALLS_OF_A_RATE = 3000;
const REPLICAS = 4;
const UNRELATED = `export default { description: "Looks.", effect: "read", inputSchema: {}, execute: () => "seen" };`;

function source(key: string, env: string[] = []): string {
  return `export default { description: "Pays.", effect: "irreversible", approval: false, key: ({ n }) => ${key},
  env: ${JSON.stringify(env)}, inputSchema: { type: "object", properties: { n: { type: "number" } } }, execute: () => "paid" };`;
}

/** What a deploy costs a tool with many effects, if it keeps the form of its keys and if it changes it. */
export async function rekeying(rig: Rig): Promise<void> {
  let next = 0;
  const pay = (n: number): Promise<TaskView> => rig.api.post<TaskView>("/v1/tools/pay/calls?wait=60", { args: { n } });
  async function rateOf(count: number): Promise<string> {
    const [end, at] = [next + count, performance.now()];
    const lane = async (): Promise<void> => {
      while (next < end) if ((await pay(next++)).output !== "paid") throw new Error("A new key did not pay.");
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, lane));
    return `${((count * 1000) / (performance.now() - at)).toFixed(0)} calls/s`;
  }
  async function deploy(key: string): Promise<void> {
    rig.project.write({ "tools/pay.mjs": source(key) });
    await rig.service("all").reload();
  }

  await deploy("n");
  await rateOf(EFFECTS);
  for (const [what, key, expected] of [
    ["keeps the form of its keys", "String(n)", "succeeded"],
    ["changes it", "'invoice:' + n", "waiting"],
  ] as const) {
    await deploy(key);
    const [stored, at] = [next, performance.now()];
    const { status } = await pay(0);
    const seconds = ((performance.now() - at) / 1000).toFixed(2);
    if (status !== expected) throw new Error(`The repeat of the oldest call is ${status}, and not ${expected}.`);
    console.log(
      `${stored} effects, a deploy that ${what}: first call ${seconds} s, then ${await rateOf(CALLS_OF_A_RATE)}`,
    );
  }
}

/** What it costs if each replica gives a keyed tool its own secret, so that they take turns at the fence. */
export async function takingTurns(rig: Rig): Promise<void> {
  rig.project.write({ "tools/pay.mjs": source("n", ["BANK_TOKEN"]), "tools/look.mjs": UNRELATED });
  let next = 0;
  async function timesOf(count: number, inFlight: number): Promise<number[]> {
    const [end, times] = [next + count, [] as number[]];
    const lane = async (): Promise<void> => {
      while (next < end) {
        const at = performance.now();
        const { output } = await rig.api.post<TaskView>("/v1/tools/pay/calls?wait=60", { args: { n: next++ } });
        if (output !== "paid") throw new Error("A new key did not pay.");
        times.push(performance.now() - at);
      }
    };
    await Promise.all(Array.from({ length: inFlight }, lane));
    return times;
  }

  async function timesOfUnrelated(during: Promise<unknown>): Promise<number[]> {
    const [state, times] = [{ isOver: false }, [] as number[]];
    const end = (): unknown => Object.assign(state, { isOver: true });
    during.then(end, end);
    while (!state.isOver) {
      const at = performance.now();
      const { output } = await rig.api.post<TaskView>("/v1/tools/look/calls?wait=60", { args: {} });
      if (output !== "seen") throw new Error("The unrelated read did not run.");
      times.push(performance.now() - at);
    }
    return times;
  }

  for (const secret of ["one secret", "a secret each"]) {
    for (const worker of rig.replicas.filter(({ name }) => name === "tool-worker")) await rig.remove(worker);
    for (let replica = 0; replica < REPLICAS; replica++)
      await rig.add("tool-worker", { env: { BANK_TOKEN: `token-${secret === "one secret" ? "all" : replica}` } });
    await timesOf(IN_FLIGHT * REPLICAS, IN_FLIGHT);
    for (const [count, inFlight] of [
      [40, 1],
      [1000, IN_FLIGHT],
    ] as const) {
      const at = performance.now();
      const times = await timesOf(count, inFlight);
      const rate = ((count * 1000) / (performance.now() - at)).toFixed(0);
      const [p50, p99] = [0.5, 0.99].map((share) => quantile(times, share).toFixed(0));
      console.log(
        `${REPLICAS} workers with ${secret}, ${inFlight} in flight: ${rate} calls/s, p50 ${p50} ms, p99 ${p99} ms`,
      );
    }
    const unrelated = await timesOfUnrelated(timesOf(200, 8));
    console.log(`  an unrelated read, with 8 in flight: p99 ${quantile(unrelated, 0.99).toFixed(0)} ms`);
  }
}
