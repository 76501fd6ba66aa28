import type { Api } from "./context.ts";

/** Hints can be lost, so a watcher looks again this often anyway. It also keeps idle streams open through proxies. */
const LOOK_AGAIN_MS = 10_000;
const SUBSCRIBE_MS = 1000;

export interface Watcher extends Disposable {
  /** Resolves when the task may have changed since the last call, the time is up, or the watch has ended. */
  next(withinMs?: number): Promise<void>;
  /** Ends that wait, or the next one, early. */
  wake(): void;
  readonly hasEnded: boolean;
}

/** Subscribes before the caller's first read, so that no change can fall between the two. */
export async function watch(api: Api, channel: string, gone: AbortSignal, onHint?: () => void): Promise<Watcher> {
  let changed = Promise.withResolvers<void>();
  const wake = (): void => changed.resolve();
  const subscription = api.store.adapter.hints.subscribe(channel, () => {
    onHint?.();
    wake();
  });
  gone.addEventListener("abort", wake);
  api.watchers.add(wake);

  const subscribed = Promise.withResolvers<unknown>();
  using _timer = setTimeout(subscribed.resolve, SUBSCRIBE_MS);
  await Promise.race([subscription.ready, subscribed.promise]);
  return {
    wake,
    get hasEnded() {
      return gone.aborted || api.stopping.aborted;
    },
    async next(withinMs = LOOK_AGAIN_MS) {
      using _timer = setTimeout(wake, Math.min(withinMs, LOOK_AGAIN_MS));
      await changed.promise;
      changed = Promise.withResolvers();
    },
    [Symbol.dispose]() {
      subscription[Symbol.dispose]();
      gone.removeEventListener("abort", wake);
      api.watchers.delete(wake);
    },
  };
}
