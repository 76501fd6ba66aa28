/** A token bucket for each key, holding one second's worth. It is this replica's own: sharing it would cost a disk write a request. */
export class RateLimit {
  readonly #perSecond: number;
  readonly #buckets = new Map<string, { tokens: number; at: number }>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  allows(keyId: string, now: number): boolean {
    const { tokens, at } = this.#buckets.get(keyId) ?? { tokens: this.#perSecond, at: now };
    const available = Math.min(this.#perSecond, tokens + ((now - at) * this.#perSecond) / 1000);
    const isAllowed = available >= 1;
    this.#buckets.set(keyId, { tokens: isAllowed ? available - 1 : available, at: now });
    return isAllowed;
  }
}
