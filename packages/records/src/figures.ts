import { APPROVALS_QUEUE, poolQueue, STEPS_QUEUE } from "@rienda/core";
import type { Store } from "@rienda/engine";
import type { Adapter, QueueDepth } from "@rienda/engine/ports";
import { DEFAULT_POOL, iso } from "@rienda/protocol";
import type { Overview } from "@rienda/protocol/api";

const POLICIES = "policies";
const DAY_MS = 86_400_000;

/** Counts of what is stored and of who is running. */
export class Figures {
  readonly #adapter: Adapter;
  readonly #catalog: Store["catalog"];
  readonly #dispatch: Store["dispatch"];

  constructor({ adapter, catalog, dispatch }: Store) {
    this.#dispatch = dispatch;
    this.#adapter = adapter;
    this.#catalog = catalog;
  }

  async days(count: number, now: number): Promise<Overview["days"]> {
    const dates = Array.from({ length: count }, (_, index) => iso(now - (count - 1 - index) * DAY_MS).slice(0, 10));
    const totals = await this.#adapter.records.totals(dates);
    return dates.map((date, index) => {
      const of = (figure: string): number => Math.max(0, totals[index]?.[figure] ?? 0);
      const decided = of("approved") + of("rejected");
      return {
        date,
        tasks: { succeeded: of("task.succeeded"), failed: of("task.failed"), cancelled: of("task.cancelled") },
        tokens: of("tokens"),
        costUsd: of("nanoUsd") / 1e9,
        estimated: of("estimates") > 0,
        approvals: { approved: of("approved"), rejected: of("rejected"), expired: of("expired") },
        meanWaitSeconds: decided === 0 ? null : of("waitMs") / decided / 1000,
      };
    });
  }

  async open(): Promise<Overview["open"]> {
    const { records } = this.#adapter;
    const [queued, running, waiting, approvals, questions, effectsInDoubt] = await Promise.all([
      records.count("tasks", "queued"),
      records.count("tasks", "running"),
      records.count("tasks", "waiting"),
      records.count("approvals", "pending"),
      records.count("questions", "pending"),
      records.count("effects", "in_doubt"),
    ]);
    return { queued, running, waiting, approvals, questions, effectsInDoubt };
  }

  /** When the oldest pending approval was requested. */
  async oldestApprovalAt(): Promise<number | undefined> {
    const scan = { where: [["status", "pending"]] as [string, string][], order: "oldest" as const, count: 1 };
    return (await this.#adapter.records.scan("approvals", scan)).records[0]?.createdAt;
  }

  /** Every queue and every pool, as they stand. */
  async workload(): Promise<Pick<Overview, "pools"> & { queues: (QueueDepth & { name: string })[] }> {
    const tools = [...(await this.#catalog.tools()).tools.values()];
    const pools = [...new Set([DEFAULT_POOL, ...tools.map(({ pool }) => pool)])].sort();
    const names = [STEPS_QUEUE, APPROVALS_QUEUE, ...pools.map(poolQueue)];
    return {
      queues: await Promise.all(names.map(async (name) => ({ name, ...(await this.#dispatch.depth(name)) }))),
      pools: await Promise.all(
        pools.map(async (name) => ({
          name,
          tools: tools.filter(({ pool }) => pool === name).length,
          hasWorker: await this.#catalog.isPresent(name),
        })),
      ),
    };
  }

  markLive(service: string, replica: string, forMs: number): Promise<void> {
    return this.#adapter.presence.join(`service:${service}`, replica, forMs);
  }

  async replicas(service: string): Promise<number> {
    return (await this.#adapter.presence.members(`service:${service}`)).length;
  }

  markPolicy(version: string, worker: string, forMs: number): Promise<void> {
    return this.#adapter.presence.join(POLICIES, `${version} ${worker}`, forMs);
  }

  async unmarkPolicy(version: string, worker: string): Promise<void> {
    await this.#adapter.presence.leave(POLICIES, `${version} ${worker}`);
  }

  /** Each policy that a live tool worker applies, the most common first. */
  async policies(): Promise<Overview["policies"]> {
    const marks = (await this.#adapter.presence.members(POLICIES)).sort();
    return [...Map.groupBy(marks, (mark) => mark.slice(0, mark.indexOf(" ")))]
      .map(([version, { length }]) => ({ version, workers: length }))
      .sort((a, b) => b.workers - a.workers);
  }
}
