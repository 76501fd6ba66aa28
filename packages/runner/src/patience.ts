/**
 * Resolves once `ms` have passed since the latest of these loads ended. On a busy machine every load is slow, so none
 * is late before another has ended. A lone load has none to be compared with, and its time runs from now.
 */
export function patienceWith(loads: Promise<unknown>[], ms: number): Promise<undefined> {
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    function restart(): void {
      clearTimeout(timer);
      timer = setTimeout(() => resolve(undefined), ms).unref();
    }
    if (loads.length === 1) restart();
    for (const load of loads) void load.then(restart, restart);
  });
}
