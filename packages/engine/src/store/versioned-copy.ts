import type { Adapter } from "../ports/adapter.ts";

type Versioned<Value> = Value & { version: string };

/** This process's cache of documents that change only together with the config version. */
export class VersionedCopy<Value extends object> {
  readonly #adapter: Adapter;
  readonly #read: () => Promise<Value>;
  #copy: Versioned<Value> | undefined;

  constructor(adapter: Adapter, read: () => Promise<Value>) {
    this.#adapter = adapter;
    this.#read = read;
  }

  /** Passing a snapshot's `configVersion` saves a request. If that is stale, the result may have a newer one. */
  async at(knownVersion?: string): Promise<Versioned<Value>> {
    for (let version = knownVersion ?? (await this.#version()); ; ) {
      if (this.#copy?.version === version) return this.#copy;
      const before = await this.#version();
      if (this.#copy?.version === before) return this.#copy;
      const value = await this.#read();
      version = await this.#version();
      if (version === before) this.#copy = { ...value, version };
    }
  }

  async #version(): Promise<string> {
    return (await this.#adapter.documents.get("catalog-version", "")) ?? "";
  }
}
