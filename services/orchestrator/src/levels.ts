import { storeTime } from "@rienda/engine";
import type { ServiceStore } from "@rienda/records";
import type { Levels } from "@rienda/telemetry";

/** Nothing while the store is away, because a read would wait for it and hold up every other metric. */
export async function readLevels(store: ServiceStore): Promise<Levels | undefined> {
  if (!store.isReady) return undefined;
  const [open, oldestAt, workload, pauses, policies] = await Promise.all([
    store.figures.open(),
    store.figures.oldestApprovalAt(),
    store.figures.workload(),
    store.controls.pauses(),
    store.figures.policies(),
  ]);
  const oldestApprovalSeconds =
    oldestAt === undefined ? 0 : Math.max(0, (await storeTime(store.adapter)) - oldestAt) / 1000;
  return {
    pendingApprovals: open.approvals,
    effectsInDoubt: open.effectsInDoubt,
    oldestApprovalSeconds,
    pauses: pauses.length,
    policyVersions: policies.length,
    ...workload,
  };
}
