import type { Clock } from "@rienda/engine/ports";
import type { Action, Scheduler } from "./scheduler.ts";

export type Role = "api" | "orchestrator" | "worker" | "approvals" | "all";

/** One service process. Its code runs only inside `after`, so that is all it takes to freeze or kill it. */
export class Process implements Clock {
  readonly role: Role;
  readonly name: string;
  isDead = false;
  frozenUntil = 0;
  /** The jobs and requests that it is working on. */
  busy = 0;
  readonly #scheduler: Scheduler;

  constructor(scheduler: Scheduler, role: Role, name: string) {
    this.#scheduler = scheduler;
    this.role = role;
    this.name = name;
  }

  get isAwake(): boolean {
    return !this.isDead && this.frozenUntil <= this.now();
  }

  now(): number {
    return this.#scheduler.now;
  }

  elapsed(): number {
    return this.#scheduler.now;
  }

  after(ms: number, action: Action): Disposable {
    const wake: Action = () => {
      if (this.isAwake) return action();
      if (!this.isDead) timer = this.#scheduler.after(this.frozenUntil - this.now(), wake);
    };
    let timer = this.#scheduler.after(ms, wake);
    return { [Symbol.dispose]: () => timer[Symbol.dispose]() };
  }
}

/** The one error that a simulated store gives. Any other is a bug. */
export const AWAY = new Error("The connection to the store was cut.");
