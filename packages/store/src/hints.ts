import type { Redis } from "ioredis";
import { channels } from "./keys.ts";

/** Gets the message, or `undefined` after a break in the connection, when any number may have been missed. */
type Listener = (message: string | undefined) => void;

/** Says that something changed, never what is true: subscribe first, then read, and read again on every hint. */
export class Hints {
  readonly #connect: () => Redis;
  readonly #subscriptions = new Map<string, { listeners: Set<Listener>; ready: Promise<unknown> }>();
  #subscriber: Redis | undefined;

  constructor(connect: () => Redis) {
    this.#connect = connect;
  }

  /** The message is the task's status after a commit. */
  ofTask(taskId: string, listener: Listener): Subscription {
    return this.subscribe(channels.task(taskId), listener);
  }

  /** The message is the id of a task that was cancelled or failed. */
  ofHalts(listener: Listener): Subscription {
    return this.subscribe(channels.halted, listener);
  }

  close(): void {
    this.#subscriber?.disconnect();
  }

  subscribe(channel: string, listener: Listener): Subscription {
    this.#subscriber ??= this.#open();
    const subscriber = this.#subscriber;
    const subscription = this.#subscriptions.get(channel) ?? {
      listeners: new Set(),
      ready: subscriber.subscribe(channel).catch(() => {}),
    };
    this.#subscriptions.set(channel, subscription);
    subscription.listeners.add(listener);
    return {
      ready: subscription.ready,
      [Symbol.dispose]: () => {
        subscription.listeners.delete(listener);
        if (subscription.listeners.size > 0) return;
        this.#subscriptions.delete(channel);
        subscriber.unsubscribe(channel).catch(() => {});
      },
    };
  }

  #open(): Redis {
    const subscriber = this.#connect();
    const tellEveryone = (): void => {
      for (const { listeners } of this.#subscriptions.values()) for (const listener of listeners) listener(undefined);
    };
    subscriber.on("message", (channel: string, message: string) => {
      for (const listener of this.#subscriptions.get(channel)?.listeners ?? []) listener(message);
    });
    subscriber.on("close", tellEveryone);
    // The ping is answered after the client has subscribed again, so no change falls between the two.
    subscriber.on("ready", () => subscriber.ping().then(tellEveryone, () => {}));
    return subscriber;
  }
}

export interface Subscription extends Disposable {
  /** Settles once no later change can be missed. */
  ready: Promise<unknown>;
}
