/** Caches a pure function's result per object. States are immutable, so a new one reuses most of its objects. */
export function memoised<Given extends object, Result>(compute: (given: Given) => Result): (given: Given) => Result {
  const results = new WeakMap<Given, Result>();
  return (given) => {
    if (!results.has(given)) results.set(given, compute(given));
    return results.get(given) as Result;
  };
}
