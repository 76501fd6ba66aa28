import { APPROVALS_QUEUE, poolQueue, STEPS_QUEUE } from "@rienda/core";
import {
  type Duty,
  Halts,
  HandOffs,
  handleCall,
  handlePark,
  handleReconcile,
  policyFollower,
  Store,
  sweeper,
} from "@rienda/engine";
import type { Log, TakenJob, WhenAway } from "@rienda/engine/ports";
import { handleTurn, Situations } from "@rienda/engine/turn";
import { layFiles } from "@rienda/runner";
import { PRICES, scriptedModel, TURN_SETTINGS } from "./model.ts";
import { connect } from "./network.ts";
import { policyOf } from "./policy.ts";
import { AWAY, Process, type Role } from "./process.ts";
import { LEASE_MS } from "./scenario.ts";
import type { System } from "./system.ts";
import { POOL, toolsFor } from "./tools.ts";

interface Service {
  system: System;
  process: Process;
  store: Store;
}

function consume(
  { system, process, store }: Service,
  queue: string,
  handle: (job: TakenJob, takenAt: number) => Promise<unknown>,
): void {
  store.dispatch.consume(queue, system.scenario.slots, (job) => {
    if (job.snapshot) system.reached.add(`a ${job.kind} is handed off`);
    if ("wasLost" in job) system.reached.add(`a handed-off ${job.kind} is lost`);
    // A job that is handed off goes by what its commit saw, as another goes by its read.
    return system.work(process, () => handle(job, job.snapshot?.state.changedAt ?? system.now));
  });
}

function startDuty({ system, process }: Service, { everyMs, runOnce }: Duty): void {
  const round = (): void =>
    void runOnce()
      .catch((error: unknown) => error === AWAY || system.fail(error))
      .then(() => process.after(everyMs, round));
  round();
}

/** Each is wired as its service's `main` wires it. */
const WIRING: Record<Role, (service: Service) => void> = {
  api() {},
  all(service) {
    for (const part of ["orchestrator", "worker", "approvals"] as const) WIRING[part](service);
  },
  approvals(service) {
    consume(service, APPROVALS_QUEUE, (job) => handlePark(service.store, job));
    if (service.system.scenario.hasGrants)
      startDuty(service, policyFollower(service.store, new AbortController().signal));
  },
  orchestrator(service) {
    const { system, process, store } = service;
    const situations = new Situations(store, TURN_SETTINGS, PRICES);
    const orchestrator = { store, situations, halts: new Halts(store.adapter.hints), modelTimeoutMs: 2000 };
    consume(service, STEPS_QUEUE, (job, takenAt) =>
      handleTurn({ ...orchestrator, models: scriptedModel(system, process, job.taskId, takenAt) }, job),
    );
    startDuty(service, sweeper(store));
  },
  worker(service) {
    const { system, process, store } = service;
    const halts = new Halts(store.adapter.hints);
    consume(service, poolQueue(POOL), async (job, takenAt) => {
      const worker = {
        id: process.name,
        store,
        halts,
        tools: toolsFor(system, { process, takenAt }),
        publicUrl: "",
        workerKey: async () => "simulated",
        layFiles,
      };
      return job.kind === "reconcile" ? handleReconcile(worker, job) : handleCall(worker, job);
    });
    const runOnce = (): Promise<void> => store.rollCall.answer(process.name);
    startDuty(service, { name: "roll call", everyMs: LEASE_MS / 4, runOnce });
    // A deploy's own write can be lost, so each worker keeps saying which policy it has.
    const noteAgreement = (): Promise<void> =>
      store.controls.setAgreedPolicy({ version: `v${system.deploys}`, text: `${system.deploys}` });
    if (system.scenario.hasGrants) startDuty(service, { name: "policy", everyMs: LEASE_MS, runOnce: noteAgreement });
  },
};

/** The engine logs some errors and goes on. Each must be about a store that is away, or tell truly of lost history. */
function strictLog(system: System, process: Process): Log {
  const { witness } = system;
  function error(fields: { reason?: string; taskId?: string; effectId?: string }, message: string): void {
    if (fields.reason === AWAY.message) return;
    const isPause = message.startsWith("All effects are paused.") && witness.failovers.length > 0;
    const isLostClaim =
      message.startsWith("A tool ran under a claim that the store has lost.") &&
      // A very late result can also find that its task has been erased.
      (system.deleted.has(fields.taskId ?? "") ||
        witness.claims.some(({ event, isLost }) => isLost && event.data.effectId === fields.effectId));
    system.note(process.name, `logs: ${message.split(".")[0]}`);
    if (isLostClaim) system.reached.add("a result whose claim was lost");
    else if (!isPause) system.fail(new Error(`${message} ${fields.reason ?? ""}`));
  }
  return { info: () => {}, warn: () => {}, error };
}

/** Starts a process of the real engine. `onTaskRequest` is called whenever it reads or commits a task. */
export function startService(system: System, role: Role, onTaskRequest: (process: Process) => void): void {
  const process = new Process(system.scheduler, role, system.mint(role));
  const log = strictLog(system, process);
  const handOffs = role === "all" ? new HandOffs({ clock: process, leaseMs: LEASE_MS, log }) : undefined;

  function storeFor(whenAway: WhenAway): Store {
    const adapter = connect(system, process, () => onTaskRequest(process));
    const { wideBytes } = system.scenario;
    const store = new Store({
      adapter,
      handOffs,
      whenAway,
      log,
      clock: process,
      leaseMs: LEASE_MS,
      wideBytes,
      compilePolicy: (deploys) => policyOf(system.scenario.tools, Number(deploys)),
      onCommit: () => {},
    });
    const execute = store.tasks.execute.bind(store.tasks);
    store.tasks.execute = (taskId, command, known) => {
      // A function reads through its own process, so no other can repeat it.
      if (typeof command !== "function" && command.type !== "tick") system.commands.push({ taskId, command, known });
      return execute(taskId, command, known);
    };
    return store;
  }

  const service = { system, process, store: storeFor(role === "api" ? "fail" : "wait") };
  system.stores.set(process, handOffs ? storeFor("fail") : service.store);
  const sayAlive = async (): Promise<void> => handOffs?.sayAlive(service.store.adapter);
  if (handOffs) startDuty(service, { name: "hand-offs", everyMs: LEASE_MS / 4, runOnce: sayAlive });
  WIRING[role](service);
}
