import { createHmac, createPublicKey, hash, type KeyObject, sign, verify } from "node:crypto";
import { subjectOfToken } from "@rienda/core";
import type { Store } from "@rienda/engine";
import { publicPem, readPrivateKey } from "@rienda/protocol/receipt";

// Whoever reads the store or a backup must not be able to make a link. So a link is signed with a key that is made from
// its webhook's secret, which the store lacks. The API need not have that secret, and checks with the stored public key.

const KEY_ID_BYTES = 8;
/** An approval's id, and then the key's id and the signature in base64url. */
const SIGNED_TOKEN = /^(\w+)\.([\w-]{96})$/;

export class DecisionLinks {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The same for every delivery about one approval, until the webhook's secret changes. */
  async tokenFor(approvalId: string, webhookSecret: string): Promise<string> {
    const { documents } = this.#store.adapter;
    // With the installation's secret in the key, the webhook's receiver cannot make links either.
    const seed = createHmac("sha256", await this.#store.installationSecret()).update(`link key ${webhookSecret}`);
    const key = readPrivateKey(seed.digest("base64")) as KeyObject;
    const text = publicPem(key);
    const keyId = hash("sha256", text, "buffer").subarray(0, KEY_ID_BYTES);
    const id = keyId.toString("hex");
    if ((await documents.get("link-key", id)) === undefined) await documents.write([{ kind: "link-key", id, text }]);
    return `${approvalId}.${Buffer.concat([keyId, sign(null, Buffer.from(approvalId), key)]).toString("base64url")}`;
  }

  /** The one approval that a token is for, if it is genuine. */
  async approvalIdOf(token: string): Promise<string | undefined> {
    const [, approvalId, encoded] = SIGNED_TOKEN.exec(token) ?? [];
    if (!approvalId || !encoded) return this.#approvalIdOfUnsigned(token);
    const bytes = Buffer.from(encoded, "base64url");
    const pem = await this.#store.adapter.documents.get("link-key", bytes.subarray(0, KEY_ID_BYTES).toString("hex"));
    const isGenuine = pem && verify(null, Buffer.from(approvalId), createPublicKey(pem), bytes.subarray(KEY_ID_BYTES));
    return isGenuine ? approvalId : undefined;
  }

  /** Formats 1 and 2 made links from the store's secret alone. Those still decide the approvals of that time. */
  async #approvalIdOfUnsigned(token: string): Promise<string | undefined> {
    const { adapter, records } = this.#store;
    const until = Number((await adapter.documents.get("unsigned-links-until", "")) ?? 0);
    const id = until > 0 ? subjectOfToken(await this.#store.installationSecret(), token) : undefined;
    const approval = id && (await records.get("approvals", id));
    return approval && approval.createdAt <= until ? id : undefined;
  }
}
