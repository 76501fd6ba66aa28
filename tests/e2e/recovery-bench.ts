import { call, calls, type Replica, type Rig, until } from "@rienda/testing";
import { BARE_PROJECT, runsOf, tool } from "./workbench.ts";

/** With this as a lease or a deadline, a test that passes did not rely on it. */
export const NEVER_MS = String(3_600_000);

/** A tool that notes its run and its worker, and then waits for `release`. It returns the number of its run. */
export function heldTool(name: string, settings: string): string {
  return tool(`timeout: "10m", approval: false, inputSchema: z.looseObject({}), ${settings},
    async execute(_args, ctx) {
      const run = record("${name}", { worker: process.ppid }, ctx);
      await released(ctx.taskId + "." + run);
      record("${name} ended", {}, { taskId: "ended " + ctx.taskId, idempotencyKey: "none" });
      return run;
    }`);
}

export const RECOVERY_PROJECT = {
  ...BARE_PROJECT,
  "tools/send.js": heldTool("send", 'effect: "irreversible"'),
  "tools/pay.js": tool(`effect: "irreversible", inputSchema: z.object({ allowed: z.boolean().optional() }),
    approval: ({ allowed }) => !allowed, execute: (args, ctx) => (record("pay", args, ctx), "paid")`),
};

/** Submits a task of one step. Its model answers a repeated request alike, since a lease may run out at any time. */
export async function submit(rig: Rig, ...made: ReturnType<typeof call>[]): Promise<string> {
  const { input } = rig.model.always((seen) => (seen.calls.length === 0 ? calls(...made) : { text: "done" }));
  return (await rig.api.submit({ agent: "worker", input })).id;
}

/** Submits a call of a held tool, and waits until a worker is inside it. */
export async function hold(rig: Rig, name: string): Promise<{ taskId: string; worker: Replica }> {
  const taskId = await submit(rig, call(name));
  const run = await until(`${name} to start`, () => runsOf(rig, taskId)[0]);
  const worker = rig.replicas.find(({ lives }) => lives.at(-1)?.process.pid === run.args.worker);
  if (!worker) throw new Error(`No replica ran ${name}.`);
  return { taskId, worker };
}

/** Lets these runs of a held tool return; by default, the first. */
export function release(rig: Rig, taskId: string, runs = [1]): void {
  rig.project.write(Object.fromEntries(runs.map((run) => [`${taskId}.${run}`, ""])));
}

export async function untilToolEnded(rig: Rig, taskId: string): Promise<void> {
  await until("the tool to return", () => runsOf(rig, `ended ${taskId}`).length > 0);
}

export async function outcomeOf(rig: Rig, taskId: string): Promise<object> {
  const { status } = await rig.api.finished(taskId);
  const doubts = (await rig.api.events(taskId)).filter(({ type }) => type === "effect.in_doubt").length;
  return { status, observations: await rig.api.observations(taskId), runs: runsOf(rig, taskId).length, doubts };
}

/** The outcome of a task whose one call ran once, with no doubt about it. */
export function ranOnce(observation: unknown): object {
  return { status: "succeeded", observations: [observation], runs: 1, doubts: 0 };
}

/** Starts again the replicas that a test has ended. */
export async function revive(rig: Rig): Promise<void> {
  await Promise.all(rig.replicas.filter(({ hasExited }) => hasExited).map((replica) => replica.restart()));
}
