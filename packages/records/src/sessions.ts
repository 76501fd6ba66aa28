import { FORMAT } from "@rienda/core";
import type { DocumentPort, HintPort } from "@rienda/engine/ports";
import { decode } from "@rienda/engine/store/format";

/** Who signed a browser in. It holds no roles: those are looked up again for each request. */
export type Session =
  | { type: "key"; name: string; keyHash: string }
  /** `proof` is a hash of RIENDA_ADMIN_KEY with the cookie, so the store alone cannot be used to guess that key. */
  | { type: "first-admin"; proof: string }
  /** `source` is a digest of the settings under which the issuer gave this name and these groups. */
  | { type: "person"; name: string; groups: string[]; source: string };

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
    await this.#documents.write([{ kind: "session", id, text: null }]);
    this.#hints.publish(`session:${id}`, "ended");
  }

  /** Calls back when the session may have ended, on any replica. */
  watch(id: string, onChange: () => void): Disposable {
    return this.#hints.subscribe(`session:${id}`, onChange);
  }
}
