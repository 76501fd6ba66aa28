/** The engine reads no other clock, so that a simulation can run it on its own time. */
export interface Clock {
  /** Monotonic time in milliseconds, from an arbitrary start. */
  elapsed(): number;
  /** This machine's wall clock. Decisions use the store's clock instead. */
  now(): number;
  /** Disposing of the result cancels the call. */
  after(ms: number, call: () => void): Disposable;
}

export const SYSTEM_CLOCK: Clock = {
  elapsed: () => performance.now(),
  now: () => Date.now(),
  after: (ms, call) => setTimeout(call, ms),
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}
