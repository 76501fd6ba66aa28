import type { Adapter } from "../ports/adapter.ts";
import type { StoredTask } from "../ports/tasks.ts";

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

  /** A snapshot's `catalogVersion` saves asking the store. If that is out of date, the result may be of another. */
  async at(knownVersion?: string): Promise<Versioned<Value>> {
    const version = knownVersion ?? (await this.#adapter.documents.get("catalog-version", "")) ?? "";
    if (this.#copy?.version === version) return this.#copy;
    for (let before = await this.#standing(); ; ) {
      if (this.#copy?.version === before.catalogVersion) return this.#copy;
      const value = await this.#read();
      const after = await this.#standing();
      // A failover can bring an earlier version back, so the same version twice does not show that nothing changed.
      if (after.catalogVersion === before.catalogVersion && after.failedOverAt === before.failedOverAt)
        this.#copy = { ...value, version: after.catalogVersion };
      before = after;
    }
  }

  /** Both come with the read of any task, even of none. */
  #standing(): Promise<Pick<StoredTask, "catalogVersion" | "failedOverAt">> {
    return this.#adapter.tasks.read("");
  }
}
