import { setTimeout as delay } from "node:timers/promises";
import { runRienda } from "@rienda/testing/child";
import { type Blow, LONGEST_FREEZE_LEASES, type StoreFault } from "./blow.ts";
import type { Copy, Loss } from "./losses.ts";
import { TOOL_TIMEOUT_MS } from "./project.ts";
import type { ReplicatedPostgres } from "./replicated-postgres.ts";

/** Every loss takes the claims of about this many effects, or more. */
const EFFECTS_LOST = 10;

/** Lets the services work on, so that the copy lacks claims of calls which the bank has booked. */
async function fallBehind({ cluster: { bank }, dice, stop }: Blow): Promise<void> {
  const enough = (await bank.effects()) + EFFECTS_LOST;
  await delay(dice.between(1000, 2500));
  while (!stop.aborted && (await bank.effects()) < enough) await delay(100);
}

/**
 * Puts the copy in the store's place. It resolves once Rienda's pause has been ended, so that no later loss can take
 * back a claim that slipped through that pause, and hide it from the judge.
 */
async function lose(
  { cluster, leaseMs, resumer }: Blow,
  { takeOver, ...kept }: Copy & Pick<Loss, "mayBeNothing">,
): Promise<void> {
  await (cluster.postgres ?? cluster.redis).kill();
  // A worker that was frozen with a claim in hand may send its request when it thaws.
  const lateMs = TOOL_TIMEOUT_MS + LONGEST_FREEZE_LEASES * leaseMs;
  const loss = { ...kept, at: Date.now(), quietAt: Date.now() + lateMs };
  cluster.losses.push(loss);
  await takeOver();
  await resumer.untilResumedAfter(loss, kept.mayBeNothing ? lateMs : 3 * lateMs);
}

/** On PostgreSQL, a backup is either a dump or a copy of the server's files. */
async function backUp({ cluster: { postgres, redis }, round }: Blow): Promise<Copy & { isDump: boolean }> {
  const isDump = postgres !== undefined && round % 2 === 0;
  return { ...(await (isDump ? postgres.dump() : (postgres ?? redis).backUp())), isDump };
}

/** As the manual says: with the services stopped, so that none of them remembers what the store had. */
async function restore(blow: Blow): Promise<void> {
  const { members, postgres, redis, storeVariables } = blow.cluster;
  const { isDump, ...backup } = await backUp(blow);
  await fallBehind(blow);
  await Promise.all(members.map(({ replica }) => replica.kill()));
  const takeOver = async (): Promise<void> => {
    await backup.takeOver();
    if (postgres) await redis.primary.client.flushall();
    // A dump makes another database, which Rienda must notice untold. A fresh copy of the files leaves no sign.
    if (!isDump) {
      const { code, stderr } = await runRienda(["store", "restored"], { env: storeVariables });
      if (code !== 0) throw new Error(`rienda store restored exited with ${code}: ${stderr}`);
    }
    await Promise.all(members.map(({ replica }) => replica.restart()));
  };
  await lose(blow, { ...backup, takeOver });
}

/** The services run on, and nobody tells them. */
async function rollBack(blow: Blow): Promise<void> {
  const { isDump: _isDump, ...backup } = await backUp({ ...blow, round: blow.round + 1 });
  await fallBehind(blow);
  await lose(blow, backup);
}

async function promoteLaggingReplica(blow: Blow): Promise<void> {
  const { postgres, redis } = blow.cluster;
  const replica = await (postgres ?? redis).laggingReplica();
  await fallBehind(blow);
  await lose(blow, replica);
}

/** An asynchronous standby that is connected lacks the last few commits, or none. */
export async function promoteAsynchronousStandby(blow: Blow): Promise<void> {
  const postgres = blow.cluster.postgres as ReplicatedPostgres;
  const wholeUntil = await postgres.catchUp();
  await delay(blow.dice.between(0, 500));
  await postgres.kill();
  await lose(blow, { wholeUntil, cutAt: Date.now(), mayBeNothing: true, takeOver: () => postgres.failOver() });
}

/** The faults that make the store go back in time. */
export const LOSS_FAULTS = {
  lag: { target: "store", strike: promoteLaggingReplica },
  // A restore that leaves no sign is known only to processes that live through it, so none of them may be killed.
  rollback: { target: "everything", strike: rollBack },
  restore: { target: "everything", strike: restore },
} satisfies Record<string, StoreFault>;
