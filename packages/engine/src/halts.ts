import { channels, type HintPort } from "./ports/signals.ts";

/** `halted` is any cancel or failure, which stops model calls and reads. Only `aborted` also stops an effect. */
type Cause = "halted" | "aborted";

/** Tells work in this process that its task has ended. It only saves effort: a late commit is refused anyway. */
export class Halts implements Disposable {
  readonly #watching = new Map<string, Set<AbortController>>();
  readonly #subscriptions: Disposable[];

  constructor(hints: HintPort) {
    this.#subscriptions = (["halted", "aborted"] as const).map((cause) =>
      hints.subscribe(channels[cause], (taskId) => {
        for (const controller of this.#watching.get(`${cause} ${taskId}`) ?? []) controller.abort();
      }),
    );
  }

  watch(taskId: string, cause: Cause = "halted"): AbortController & Disposable {
    const [name, controller] = [`${cause} ${taskId}`, new AbortController()];
    const controllers = this.#watching.get(name) ?? new Set();
    this.#watching.set(name, controllers.add(controller));
    return Object.assign(controller, {
      [Symbol.dispose]: () => {
        controllers.delete(controller);
        if (controllers.size === 0) this.#watching.delete(name);
      },
    });
  }

  [Symbol.dispose](): void {
    for (const subscription of this.#subscriptions) subscription[Symbol.dispose]();
  }
}
