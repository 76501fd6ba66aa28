import { setTimeout as delay } from "node:timers/promises";
import type { Blow, StoreFault } from "./blow.ts";
import { LOSS_FAULTS, promoteAsynchronousStandby } from "./loss-faults.ts";
import type { ReplicatedPostgres } from "./replicated-postgres.ts";
import { startStray } from "./stray.ts";

async function restartRedis({ cluster: { redis }, dice, leaseMs }: Blow): Promise<void> {
  await redis.kill();
  await delay(dice.between(0, leaseMs * 1.5));
  await redis.primary.restart();
}

/** The services get long enough to act on what the primary alone has, if they are going to. */
function withStandbyCutOff(then: (postgres: ReplicatedPostgres, forMs: number) => Promise<void>): StoreFault {
  return {
    target: "store",
    async strike({ cluster, dice, stop }) {
      const postgres = cluster.postgres as ReplicatedPostgres;
      await postgres.cutOffStandby(stop);
      await then(postgres, dice.between(1000, 2500));
    },
  };
}

export const STORE_FAULTS = {
  ...LOSS_FAULTS,
  stray: { target: "redis", strike: startStray },
  redis: { target: "redis", strike: restartRedis },
  queues: { target: "redis", strike: ({ cluster }) => cluster.redis.primary.deleteQueues() },
  // Beside PostgreSQL, Redis has no disk, so a restart empties it too.
  wipe: {
    target: "redis",
    strike: (blow) => (blow.dice.between(0, 1) ? restartRedis(blow) : blow.cluster.redis.primary.client.flushall()),
  },
  failover: {
    target: "store",
    async strike(blow) {
      const postgres = blow.cluster.postgres as ReplicatedPostgres;
      await (postgres.mode === "synchronous" ? postgres.failOver() : promoteAsynchronousStandby(blow));
    },
  },
  standby: withStandbyCutOff(async (postgres, forMs) => {
    await delay(forMs * 2);
    await postgres.reconnectStandby();
  }),
  cancel: withStandbyCutOff(async (postgres, forMs) => {
    await postgres.interruptWaits("cancel", forMs);
    await postgres.failOver();
  }),
  terminate: withStandbyCutOff(async (postgres, forMs) => {
    await postgres.interruptWaits("terminate", forMs);
    await postgres.failOver();
  }),
  restart: withStandbyCutOff(async (postgres, forMs) => {
    await postgres.restartPrimary();
    await delay(forMs);
    await postgres.failOver();
  }),
} satisfies Record<string, StoreFault>;
