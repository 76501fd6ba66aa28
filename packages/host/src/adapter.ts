import type { Adapter, Log, WhenAway } from "@rienda/engine/ports";
import { redisAdapter, redisCompanion } from "@rienda/redis-store";
import type { CommonSettings } from "./settings.ts";

/** The store that the settings name. PostgreSQL's driver is loaded only where it is used. */
export async function adapterFor(settings: CommonSettings, whenAway: WhenAway, log: Log): Promise<Adapter> {
  const redis = { url: settings.REDIS_URL, leaseMs: settings.RIENDA_LEASE_MS, whenAway, log };
  if (!settings.RIENDA_DATABASE_URL) return redisAdapter(redis);
  const { postgresAdapter } = await import("@rienda/postgres-store");
  return postgresAdapter({ url: settings.RIENDA_DATABASE_URL, whenAway, log, companion: redisCompanion(redis) });
}
