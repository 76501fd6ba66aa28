import { LEASE_MS, TIMEOUT_MS } from "../builders.ts";
import type { Fault } from "./scenario.ts";
import type { Process, System } from "./system.ts";

/** The queue hands a silent worker's job to another once its lease has run out. */
function expireLease({ queue, store }: System, process: Process): void {
  if (process.job) queue.add({ ...process.job, notBefore: store.now + LEASE_MS, redelivered: true });
  process.job = undefined;
}

export const inject: Record<Fault, (system: System) => void> = {
  crash(system) {
    const process = system.dice.pick([...system.processes]);
    if (!process) return;
    system.processes.delete(process);
    expireLease(system, process);
  },
  freeze(system) {
    const process = system.dice.pick([...system.processes]);
    if (!process) return;
    process.wakeAt = Math.max(process.wakeAt, system.store.now + LEASE_MS + system.dice.below(4 * TIMEOUT_MS));
    expireLease(system, process);
  },
  jumpTime({ store, dice }) {
    store.now += dice.below(2 * TIMEOUT_MS);
  },
  dropJob({ queue, dice }) {
    const job = dice.pick([...queue]);
    if (job) queue.delete(job);
  },
  deleteQueues({ queue, processes }) {
    queue.clear();
    for (const process of processes) process.job = undefined;
  },
  duplicateJob({ queue, processes, dice }) {
    const job = dice.pick([...queue, ...[...processes].flatMap((process) => process.job ?? [])]);
    if (job) queue.add({ ...job });
  },
  repeatCommand(system) {
    const { commands, dice } = system;
    const earlier = dice.pick(dice.oneIn(2) ? commands : commands.slice(-5));
    if (earlier) system.spawn(system.execute(earlier.taskId, earlier.command));
  },
  deploy(system) {
    if (system.dice.oneIn(4)) system.deploys++;
  },
};
