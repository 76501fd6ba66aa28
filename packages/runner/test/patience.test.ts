import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { patienceWith } from "../src/patience.ts";

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const NEVER = 1_000_000;

test.each([
  { when: "one file hangs", endAt: [300, 400, NEVER], leftAt: 5400 },
  { when: "every file is slow", endAt: [9000, 13_000, 17_000, NEVER], leftAt: 22_000 },
  { when: "the only file hangs", endAt: [NEVER], leftAt: 5000 },
])("when $when, patience ends at $leftAt ms", async ({ endAt, leftAt }) => {
  const loads = endAt.map((ms) => new Promise((resolve) => setTimeout(resolve, ms)));
  const ended = patienceWith(loads, 5000).then(() => Date.now());
  await vi.advanceTimersByTimeAsync(NEVER - 1);
  expect(await ended).toBe(leftAt);
});
