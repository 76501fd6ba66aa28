import { generateKeyPair, privateDecrypt, publicEncrypt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { type Adapter, channels, type Log } from "@rienda/engine/ports";
import { digest, messageOf } from "@rienda/protocol";

// All workers must agree on some values that a reader of the store must not be able to make, such as a callback's URL.
// Workers share nothing but the store, so each gets a key from the API, encrypted for a key pair that only it has.

const ASKS = 10;
const ASK_EVERY_MS = 50;
const KEPT_MS = 60_000;

function newKeyPair(): Promise<{ publicKey: string; privateKey: string }> {
  return promisify(generateKeyPair)("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
}

export class WorkerKey {
  readonly #adapter: Adapter;
  readonly #log: Log;
  #pair: ReturnType<typeof newKeyPair> | undefined;
  #key: string | undefined;
  #asking: Promise<string | undefined> | undefined;

  constructor(adapter: Adapter, log: Log) {
    this.#adapter = adapter;
    this.#log = log;
  }

  /** `undefined` if no API has answered yet. The calls that wait share one request. */
  async ask(): Promise<string | undefined> {
    if (this.#key) return this.#key;
    this.#asking ??= this.#request().finally(() => {
      this.#asking = undefined;
    });
    return await this.#asking;
  }

  async #request(): Promise<string | undefined> {
    const { documents, hints } = this.#adapter;
    this.#pair ??= newKeyPair();
    const { publicKey, privateKey } = await this.#pair;
    const id = digest(publicKey);
    await documents.write([{ kind: "worker-key", id: `for ${id}`, text: publicKey, forMs: KEPT_MS }]);
    for (let asked = 0; asked < ASKS && !this.#key; asked++) {
      // Again and again, because a hint may be lost.
      hints.publish(channels.workerKey, id);
      await delay(ASK_EVERY_MS);
      const answer = await documents.get("worker-key", id);
      if (answer) this.#key = privateDecrypt(privateKey, Buffer.from(answer, "base64")).toString("base64");
    }
    return this.#key;
  }

  /** The public key comes from the store and not from the hint, so only someone who can write to the store is answered. */
  answer(keyOf: () => Promise<Buffer>): Disposable {
    const { documents, hints } = this.#adapter;
    return hints.subscribe(channels.workerKey, async (id = "") => {
      try {
        const publicKey = await documents.get("worker-key", `for ${id}`);
        const text = publicKey && publicEncrypt(publicKey, await keyOf()).toString("base64");
        if (text) await documents.write([{ kind: "worker-key", id, text, forMs: KEPT_MS }]);
      } catch (error) {
        if (!this.#adapter.isUnavailable(error))
          this.#log.error({ reason: messageOf(error) }, "A worker could not be given its key.");
      }
    });
  }
}
