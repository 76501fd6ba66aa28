import { FORMAT, mintToken } from "@rienda/core";
import type { DocumentPort, HintPort } from "@rienda/engine/ports";
import { decode } from "@rienda/engine/store/format";

/** Who signed a browser in. It holds no roles: those are looked up again for each request. */
export type SessionHolder =
  | { type: "key"; name: string; keyHash: string }
  /** `proof` is a hash of RIENDA_ADMIN_KEY with the cookie, so the store alone cannot be used to guess that key. */
  | { type: "first-admin"; proof: string }
  /** `source` is a digest of the settings under which the issuer gave this name and these groups. */
  | { type: "person"; name: string; subject: string; groups: string[]; source: string };

/** `binding` is a hash of the cookie with the browser's secret, which each request must then bring. */
export type Session = SessionHolder & { binding?: string };

/** Outlasts every request that one check makes of the issuer. */
const CHECK_LOCK_MS = 60_000;

/** Browsers that are signed in. An id is the hash of a cookie, so reading the store signs nobody in. */
export class Sessions {
  readonly #documents: DocumentPort;
  readonly #hints: HintPort;

  constructor(documents: DocumentPort, hints: HintPort) {
    this.#documents = documents;
    this.#hints = hints;
  }

  open(id: string, session: Session, forMs: number): Promise<void> {
    return this.#documents.write([{ kind: "session", id, text: JSON.stringify({ format: FORMAT, session }), forMs }]);
  }

  async find(id: string): Promise<Session | undefined> {
    const text = await this.#documents.get("session", id);
    return text === undefined ? undefined : decode<{ session: Session }>(text, "A session").session;
  }

  async end(id: string): Promise<void> {
    await this.#documents.write([id, `${id}.tokens`].map((id) => ({ kind: "session", id, text: null })));
    this.#hints.publish(`session:${id}`, "ended");
  }

  /** The issuer's tokens, encrypted. They are apart from the session, so that renewing them cannot undo a sign-out. */
  keepTokens(id: string, sealed: string, forMs: number): Promise<void> {
    return this.#documents.write([{ kind: "session", id: `${id}.tokens`, text: sealed, forMs }]);
  }

  tokens(id: string): Promise<string | undefined> {
    return this.#documents.get("session", `${id}.tokens`);
  }

  /** Notes that the issuer has just confirmed the session's person. The mark expires by the store's clock. */
  markConfirmed(id: string, forMs: number): Promise<void> {
    return this.#documents.write([{ kind: "session", id: `${id}.confirmed`, text: "true", forMs }]);
  }

  async isConfirmed(id: string): Promise<boolean> {
    return (await this.#documents.get("session", `${id}.confirmed`)) !== undefined;
  }

  /** The sole right, among all replicas, to ask the issuer about a session. `undefined` while another request has it. */
  async lock(id: string): Promise<AsyncDisposable | undefined> {
    const [lock, text] = [{ kind: "session", id: `${id}.lock` } as const, mintToken()];
    await this.#documents.write([{ ...lock, text, onlyIfNew: true, forMs: CHECK_LOCK_MS }]);
    if ((await this.#documents.get(lock.kind, lock.id)) !== text) return undefined;
    return { [Symbol.asyncDispose]: () => this.#documents.write([{ ...lock, text: null }]) };
  }

  /** Calls back when the session may have ended, on any replica. */
  watch(id: string, onChange: () => void): Disposable {
    return this.#hints.subscribe(`session:${id}`, onChange);
  }
}
