import type { TaskView } from "@rienda/protocol/api";
import type { Rig } from "@rienda/testing";
import { inLanes, quantile, type Run } from "./load.ts";

const EFFECTS = 20_000;
const IN_FLIGHT = 64;
const CALLS_OF_A_RATE = 3000;
const REPLICAS = 4;
const UNRELATED = `export default { description: "Looks.", effect: "read", inputSchema: {}, execute: () => "seen" };`;

function source(key: string, env: string[] = []): string {
  return `export default { description: "Pays.", effect: "irreversible", approval: false, key: ({ n }) => ${key},
  env: ${JSON.stringify(env)}, inputSchema: { type: "object", properties: { n: { type: "number" } } }, execute: () => "paid" };`;
}

function call(rig: Rig, tool: string, args: object): Promise<TaskView> {
  return rig.api.post<TaskView>(`/v1/tools/${tool}/calls?wait=60`, { args });
}

/** Pays under keys that it has not used before. */
class Payer {
  paid = 0;
  readonly #rig: Rig;

  constructor(rig: Rig) {
    this.#rig = rig;
  }

  pay(count: number, inFlight = IN_FLIGHT): Promise<Run> {
    const payOne = async (): Promise<void> => {
      const { output } = await call(this.#rig, "pay", { n: this.paid++ });
      if (output !== "paid") throw new Error("A new key did not pay.");
    };
    return inLanes(inFlight, (started) => started >= count, payOne);
  }
}

/** What a deploy costs a tool with many effects, if it keeps the form of its keys and if it changes it. */
export async function rekeying(rig: Rig): Promise<void> {
  const payer = new Payer(rig);
  async function deploy(key: string): Promise<void> {
    rig.project.write({ "tools/pay.mjs": source(key) });
    await rig.service("all").reload();
  }

  await deploy("n");
  await payer.pay(EFFECTS);
  for (const [what, key, expected] of [
    ["keeps the form of its keys", "String(n)", "succeeded"],
    ["changes it", "'invoice:' + n", "waiting"],
  ] as const) {
    await deploy(key);
    const [stored, at] = [payer.paid, performance.now()];
    const { status } = await call(rig, "pay", { n: 0 });
    const seconds = ((performance.now() - at) / 1000).toFixed(2);
    if (status !== expected) throw new Error(`The repeat of the oldest call is ${status}, and not ${expected}.`);
    const rate = (await payer.pay(CALLS_OF_A_RATE)).perSecond.toFixed(0);
    console.log(`${stored} effects, a deploy that ${what}: first call ${seconds} s, then ${rate} calls/s`);
  }
}

/** What it costs if each replica gives a keyed tool its own secret, so that they take turns at the fence. */
export async function takingTurns(rig: Rig): Promise<void> {
  rig.project.write({ "tools/pay.mjs": source("n", ["BANK_TOKEN"]), "tools/look.mjs": UNRELATED });
  const payer = new Payer(rig);
  async function look(): Promise<void> {
    if ((await call(rig, "look", {})).output !== "seen") throw new Error("The unrelated read did not run.");
  }

  for (const secret of ["one secret", "a secret each"]) {
    for (const worker of rig.replicas.filter(({ name }) => name === "tool-worker")) await rig.remove(worker);
    for (let replica = 0; replica < REPLICAS; replica++)
      await rig.add("tool-worker", { env: { BANK_TOKEN: `token-${secret === "one secret" ? "all" : replica}` } });
    await payer.pay(IN_FLIGHT * REPLICAS);
    for (const [count, inFlight] of [
      [40, 1],
      [1000, IN_FLIGHT],
    ] as const) {
      const { perSecond, latencies } = await payer.pay(count, inFlight);
      const rate = perSecond.toFixed(0);
      const [p50, p99] = [0.5, 0.99].map((share) => quantile(latencies, share).toFixed(0));
      console.log(
        `${REPLICAS} workers with ${secret}, ${inFlight} in flight: ${rate} calls/s, p50 ${p50} ms, p99 ${p99} ms`,
      );
    }
    let isOver = false;
    const paying = payer.pay(200, 8).finally(() => {
      isOver = true;
    });
    const [unrelated] = await Promise.all([inLanes(1, () => isOver, look), paying]);
    console.log(`  an unrelated read, with 8 in flight: p99 ${quantile(unrelated.latencies, 0.99).toFixed(0)} ms`);
  }
}
