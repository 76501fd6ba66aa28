import { type Clock, type HistoryPort, STALE_STAMP, type Stamp, type WriteCount } from "@rienda/engine/ports";
import type { Data } from "./data.ts";

export function isStale({ writers, promotions }: Data, { writer, server, count }: Stamp): boolean {
  return server !== String(promotions) || (writers.get(writer)?.count ?? 0) < count;
}

export function countWrite({ writers }: Data, clock: Clock, { writer }: Stamp, isLast = false): WriteCount {
  const { count = 0, hasStopped = false } = writers.get(writer) ?? {};
  const counted = { count: count + 1, at: clock.now() };
  writers.set(writer, { ...counted, hasStopped: hasStopped || isLast });
  return { writer, ...counted };
}

export function historyPort(data: Data, clock: Clock): HistoryPort {
  return {
    survey: async () => ({
      now: clock.now(),
      server: String(data.promotions),
      database: "",
      promotion: data.promotions > 0 ? String(data.promotions) : "",
      writers: [...data.writers].map(([writer, counted]) => ({ writer, ...counted })),
    }),
    stamp: async (stamp, isLast) => (isStale(data, stamp) ? STALE_STAMP : countWrite(data, clock, stamp, isLast)),
    async forget(writers) {
      for (const writer of writers) data.writers.delete(writer);
    },
  };
}
