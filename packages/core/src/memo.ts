/** Remembers a pure function's result for each object. A task's state is never changed in place, so most of it is seen again. */
export function memoised<Given extends object, Result>(compute: (given: Given) => Result): (given: Given) => Result {
  const results = new WeakMap<Given, Result>();
  return (given) => {
    if (!results.has(given)) results.set(given, compute(given));
    return results.get(given) as Result;
  };
}
