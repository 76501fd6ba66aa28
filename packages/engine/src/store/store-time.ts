import type { Adapter } from "../ports/adapter.ts";

/**
 * The time by the store's clock, which every process shares. Whatever is stored, deleted or started because of the time
 * must use it: one replica's wrong clock would otherwise do harm that outlasts its correction.
 */
export async function storeTime({ tasks }: Adapter): Promise<number> {
  // The time comes with every read, also of a task that does not exist.
  return (await tasks.read("")).now;
}
