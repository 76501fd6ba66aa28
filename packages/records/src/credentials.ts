import { hash, randomBytes } from "node:crypto";
import { FORMAT } from "@rienda/core";
import type { DocumentPort } from "@rienda/engine/ports";
import { decode } from "@rienda/engine/store/format";
import type { ApiKey } from "@rienda/protocol";

function read(text: string): ApiKey {
  return decode<{ key: ApiKey }>(text, "An API key").key;
}

/** API keys. Nothing is cached, so a revoked key fails at once everywhere. */
export class Credentials {
  readonly #documents: DocumentPort;

  constructor(documents: DocumentPort) {
    this.#documents = documents;
  }

  /** A secret is 256 random bits, so a plain hash of it cannot be reversed. */
  async createKey(key: ApiKey): Promise<string> {
    const secret = `rk_${randomBytes(32).toString("base64url")}`;
    const text = JSON.stringify({ format: FORMAT, key });
    await this.#documents.write([{ kind: "api-key", id: hash("sha256", secret), text }]);
    return secret;
  }

  findKey(secret: string): Promise<ApiKey | undefined> {
    return this.findKeyByHash(hash("sha256", secret));
  }

  async findKeyByHash(hashed: string): Promise<ApiKey | undefined> {
    const text = await this.#documents.get("api-key", hashed);
    return text === undefined ? undefined : read(text);
  }

  async listKeys(): Promise<ApiKey[]> {
    return [...(await this.#documents.all("api-key")).values()].map(read);
  }

  async revokeKey(id: string): Promise<ApiKey | undefined> {
    for (const [hashed, text] of await this.#documents.all("api-key")) {
      if (read(text).id !== id) continue;
      await this.#documents.write([{ kind: "api-key", id: hashed, text: null }]);
      return read(text);
    }
    return undefined;
  }
}
