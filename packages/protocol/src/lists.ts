/** `flatMap`, for the code that every commit runs. V8's own takes several times as long on short lists. */
export function flatMapped<Item, Result>(
  items: Iterable<Item>,
  resultsOf: (item: Item) => readonly Result[],
): Result[] {
  const results: Result[] = [];
  for (const item of items) for (const result of resultsOf(item)) results.push(result);
  return results;
}
