import { setTimeout as delay } from "node:timers/promises";

const GIVE_UP_MS = 60_000;

/** Waits for a condition and returns its value. The limit only turns a hang into a failure that says what was awaited. */
export async function until<Value>(
  what: string,
  look: () => Value | Promise<Value>,
): Promise<Exclude<Value, false | undefined | null>> {
  const deadline = performance.now() + GIVE_UP_MS;
  let lastError: unknown;
  while (performance.now() < deadline) {
    try {
      const value = await look();
      if (value !== false && value !== undefined && value !== null)
        return value as Exclude<Value, false | undefined | null>;
    } catch (error) {
      lastError = error;
    }
    await delay(20);
  }
  throw new Error(`Gave up waiting for ${what}.`, { cause: lastError });
}
