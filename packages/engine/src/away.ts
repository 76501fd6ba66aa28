import type { Adapter } from "./ports/adapter.ts";
import { type Clock, sleep } from "./ports/clock.ts";

export const AWAY_RETRY_MS = 250;

/** Repeats the request for as long as the store is unavailable. The request must be safe to repeat. */
export async function untilAnswered<Answer>(
  { adapter, clock }: { adapter: Adapter; clock: Clock },
  request: () => Promise<Answer>,
): Promise<Answer> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!adapter.isUnavailable(error)) throw error;
      await sleep(clock, AWAY_RETRY_MS);
    }
  }
}
