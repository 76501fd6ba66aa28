import type { Adapter } from "../ports/adapter.ts";

type Versioned<Value> = Value & { version: string };

/** This process's copy of documents that change only together with the catalog's version. */
export class VersionedCopy<Value extends object> {
  readonly #adapter: Adapter;
  readonly #read: () => Promise<Value>;
  #copy: Versioned<Value> | undefined;

  constructor(adapter: Adapter, read: () => Promise<Value>) {
    this.#adapter = adapter;
    this.#read = read;
  }

  /** A snapshot's `configVersion` saves asking the store. If that is out of date, the result may be of another. */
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
