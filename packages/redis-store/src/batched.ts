import DataLoader from "dataloader";

/** A script holds up all of Redis while it runs. */
const MAX_BATCH = 100;

/**
 * Jobs come in bursts, and a request costs more than what it does. So what is asked for while one burst is handled
 * goes in one request. Nothing is cached, and nothing waits for a later burst.
 */
export function batched<Item, Answer>(
  request: (items: readonly Item[]) => Promise<(Answer | Error)[]>,
): (item: Item) => Promise<Answer> {
  const loader = new DataLoader(request, { cache: false, maxBatchSize: MAX_BATCH });
  return (item) => loader.load(item);
}
