import type { Adapter } from "@rienda/engine/ports";
import { postgresAdapter } from "@rienda/postgres-store";
import { redisCompanion } from "@rienda/redis-store";
import { TestPostgres, TestRedis } from "@rienda/testing";
import { afterAll, beforeAll } from "vitest";
import { QUIET } from "./contract/bench.ts";
import { describeContract } from "./contract.ts";

let postgres: TestPostgres;
let redis: TestRedis;
beforeAll(async () => {
  [postgres, redis] = await Promise.all([TestPostgres.start(), TestRedis.start(["--appendonly", "no"])]);
});
afterAll(() => Promise.all([postgres, redis].map((server) => server[Symbol.asyncDispose]())));

function connect(): Adapter {
  const shared = { whenAway: "wait" as const, log: QUIET };
  return postgresAdapter({
    url: postgres.url,
    ...shared,
    companion: redisCompanion({ url: redis.url, leaseMs: 30_000, ...shared }),
  });
}

describeContract(async () => {
  const { rows } = await postgres.client.query(
    "select tablename from pg_tables where schemaname = 'rienda' and tablename <> 'migrations'",
  );
  await postgres.client.query(rows.map(({ tablename }) => `delete from rienda.${tablename};`).join(""));
  await redis.client.flushall();
  return connect;
});
