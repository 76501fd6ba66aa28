import { setTimeout as delay } from "node:timers/promises";
import type { Blow } from "./blow.ts";

export const STRAY = "stray";

/** A stray that is still running this long after its start, and after the last wipe of Redis, is taken to stay. */
const PATIENCE_MS = 30_000;

/** Every other stray finds Redis wiped while it starts, and so with no sign that PostgreSQL is the store. */
export async function startStray({ cluster: { rig, redis, strays }, round }: Blow): Promise<void> {
  const replica = await rig.prepare("all", { env: { WORKER_NAME: STRAY } });
  replica.spawn();
  const { child } = replica;
  const isStarting = async (): Promise<boolean> =>
    !child.hasExited && (await replica.readiness().catch(() => 503)) !== 200;
  for (
    const end = Date.now() + PATIENCE_MS;
    round % 2 === 1 && Date.now() < end && (await isStarting());
    await delay(50)
  )
    await redis.primary.client.flushall();

  using _patience = setTimeout(() => child.signal("SIGKILL"), PATIENCE_MS);
  strays.push({ code: await child.exited, output: child.output });
  await rig.remove(replica);
}
