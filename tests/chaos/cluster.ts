import { type Replica, Rig, SERVICES } from "@rienda/testing";
import type { Variables } from "@rienda/testing/child";
import { Bank } from "./bank.ts";
import { PROJECT } from "./project.ts";
import { RedisProxy } from "./proxy.ts";

export interface Member {
  /** Such as `tool-worker 2`. */
  name: string;
  replica: Replica;
  proxy: RedisProxy;
}

export interface Cluster extends AsyncDisposable {
  rig: Rig;
  bank: Bank;
  members: Member[];
}

/** Redis, the bank, and two replicas of each service, each of which reaches Redis through its own proxy. */
export async function startCluster(seed: number, env: Variables): Promise<Cluster> {
  await using resources = new AsyncDisposableStack();
  const bank = resources.use(await Bank.start(seed));
  const rig = resources.use(
    await Rig.start({ files: PROJECT, services: [], env: { BANK_URL: bank.url, RIENDA_LOG_LEVEL: "warn", ...env } }),
  );
  const members: Member[] = [];
  for (const service of SERVICES) {
    for (const name of [`${service} 1`, `${service} 2`]) {
      const proxy = resources.use(await RedisProxy.start(rig.redis.port));
      const replica = await rig.prepare(service, { env: { REDIS_URL: proxy.url, WORKER_NAME: name } });
      members.push({ name, replica, proxy });
    }
  }
  await Promise.all(members.map(({ replica }) => replica.restart()));
  const owned = resources.move();
  return { rig, bank, members, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

/** Errors that services logged, and exits that nobody caused. No fault excuses either. */
export function serviceErrors({ members }: Cluster): string[] {
  return members.flatMap(({ name, replica }) =>
    replica.lives.flatMap(({ process, stdout, stderr }) => [
      ...(process.exitCode === null ? [] : [`${name} exited with code ${process.exitCode}: ${stderr.slice(-1000)}`]),
      ...stdout.split("\n").filter((line) => line.includes('"level":"error"')),
    ]),
  );
}
