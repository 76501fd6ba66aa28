import { type Allowance, fromUnits, toUnits } from "@rienda/core";
import { allowanceOf, type QuotaSubject } from "@rienda/core/quotas";
import { formatDuration, type Notice } from "@rienda/protocol";
import type { QuotaUse as View } from "@rienda/protocol/api";
import { LRUCache } from "lru-cache";
import type { Adapter } from "../ports/adapter.ts";
import type { Controls } from "./controls.ts";

const LISTED_MS = 32 * 86_400_000;
const RENEW_MS = 60_000;

/** How much of each quota is in use. */
export class QuotaUse {
  readonly #adapter: Adapter;
  readonly #controls: Controls;
  readonly #listedAt = new LRUCache<string, number>({ max: 10_000 });

  constructor(adapter: Adapter, controls: Controls) {
    this.#adapter = adapter;
    this.#controls = controls;
  }

  /** Why no more may be spent for this task, if a quota on cost is used up. */
  async excess(subject: QuotaSubject, now: number, catalogVersion?: string): Promise<Notice | undefined> {
    const { allowances } = await this.#controls.of(subject, now, catalogVersion);
    const costs = allowances.flatMap(({ quota, per, cost }) => (cost ? { quota, per, ...cost } : []));
    if (costs.length === 0) return undefined;
    const limits = costs.map(({ bucket, windowMs }) => ({ bucket, since: now - windowMs }));
    const { used } = await this.#adapter.tasks.look({ limits });
    const full = costs.find(({ maxUsd }, index) => (used[index] ?? 0) >= toUnits(maxUsd));
    if (!full) return undefined;
    const whose = full.per === null ? "" : ` for ${full.per}`;
    const message = `The quota ${full.quota} of ${full.maxUsd} USD${whose} has been spent ${full.period}.`;
    return { code: "quota_exceeded", message };
  }

  /** Notes which values of `per` are in use, only so that `all` can list them. Enforcing a quota does not need it. */
  list(allowances: readonly Allowance[], now: number): void {
    for (const { identity, per, cost } of allowances) {
      if (now - (this.#listedAt.get(`${identity} ${per}`) ?? Number.NEGATIVE_INFINITY) < RENEW_MS) continue;
      this.#listedAt.set(`${identity} ${per}`, now);
      const forMs = Math.max(LISTED_MS, cost?.windowMs ?? 0);
      this.#adapter.presence.join(`quota:${identity}`, JSON.stringify(per), forMs).catch(() => {});
    }
  }

  async all(now: number): Promise<View[]> {
    return Promise.all(
      (await this.#controls.quotas()).map(async (quota): Promise<View> => {
        const { name, when = null, per = null, running = null, costUsd = null, window = null } = quota;
        const listed = await this.#adapter.presence.members(`quota:${allowanceOf(quota, null, now).identity}`);
        const values = per === null ? [null] : listed.map((text) => JSON.parse(text) as string | null);
        const use = await this.#useOf(
          values.map((value) => allowanceOf(quota, value, now)),
          now,
        );
        const inWords = typeof window === "number" ? formatDuration(window) : window;
        return { name, when, per, running, costUsd, window: inWords, use };
      }),
    );
  }

  async #useOf(allowances: Allowance[], now: number): Promise<View["use"]> {
    const { used, lengths } = await this.#adapter.tasks.look({
      limits: allowances.flatMap(({ cost }) => (cost ? { bucket: cost.bucket, since: now - cost.windowMs } : [])),
      lengthsOf: allowances.flatMap(({ running }) => running?.line ?? []),
    });
    const rows = allowances.map(({ per, running, cost }, index) => {
      const length = lengths[index] ?? 0;
      return {
        per,
        running: running ? Math.min(length, running.places) : null,
        queued: running ? Math.max(0, length - running.places) : null,
        costUsd: cost ? fromUnits(used[index] ?? 0) : null,
      };
    });
    const tasksOf = ({ running, queued }: View["use"][number]): number => (running ?? 0) + (queued ?? 0);
    return rows.sort((a, b) => (b.costUsd ?? 0) - (a.costUsd ?? 0) || tasksOf(b) - tasksOf(a));
  }
}
