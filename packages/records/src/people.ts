import { FORMAT } from "@rienda/core";
import type { DocumentPort } from "@rienda/engine/ports";
import { decode } from "@rienda/engine/store/format";
import type { Records } from "@rienda/engine/store/records";
import { digest, ownerKeyOf } from "@rienda/protocol";
import type { Credentials } from "./credentials.ts";

/** The id of the document that lists the owners of what was stored before any person's spelling was. */
const EARLIER_OWNERS = "earlier-owners";

/**
 * Threads, notes, quotas and idempotency keys are stored under their owner's exact name, and an issuer may spell a name
 * differently from one day to the next. So each person whom an issuer names is given one spelling, for good.
 */
export class People {
  readonly #documents: DocumentPort;
  readonly #records: Records;
  readonly #credentials: Credentials;
  readonly #making = new Map<string, Promise<void>>();

  constructor(documents: DocumentPort, records: Records, credentials: Credentials) {
    this.#documents = documents;
    this.#records = records;
    this.#credentials = credentials;
  }

  /** The first is the person's name. Any others own what was stored before the person had been given one. */
  spellingsOf(name: string): Promise<string[]> {
    const key = ownerKeyOf(name);
    return this.#readOrMake(digest([key]), async () => {
      const earlier = await this.#readOrMake(EARLIER_OWNERS, () => this.#storedOwners());
      const ofKeys = (await this.#credentials.listKeys()).map((apiKey) => apiKey.name);
      const inUse = [...new Set([...earlier, ...ofKeys])].filter((other) => ownerKeyOf(other) === key);
      return inUse.length > 0 ? inUse : [name];
    });
  }

  /** None, if no issuer has named this person. */
  async knownSpellingsOf(name: string): Promise<string[]> {
    return (await this.#read(digest([ownerKeyOf(name)]))) ?? [];
  }

  /** Erases a person's name once no task or note is theirs. If they come back, they are given a spelling anew. */
  async forgetIfUnused(name: string): Promise<void> {
    const key = ownerKeyOf(name);
    const earlier = (await this.#read(EARLIER_OWNERS)) ?? [];
    const others = earlier.filter((other) => ownerKeyOf(other) !== key);
    const names = [...(await this.knownSpellingsOf(name)), ...earlier.filter((other) => ownerKeyOf(other) === key)];
    if (names.length === 0) return;
    for (const owner of new Set(names))
      for (const collection of ["tasks", "notes"] as const)
        if ((await this.#records.list(collection, { where: { owner }, limit: 1 })).data.length > 0) return;
    await this.#documents.write([
      { kind: "person", id: digest([key]), text: null },
      { kind: "person", id: EARLIER_OWNERS, text: JSON.stringify({ format: FORMAT, names: others }) },
    ]);
  }

  /** The owner of the newest task is first. This reads every task and note, once in the life of a store. */
  async #storedOwners(): Promise<string[]> {
    const owners = new Set<string>();
    for (const collection of ["tasks", "notes"] as const)
      for await (const page of this.#records.pages(collection, { where: {}, limit: 500 }))
        for (const { owner } of page) owners.add(owner);
    return [...owners];
  }

  async #read(id: string): Promise<string[] | undefined> {
    const text = await this.#documents.get("person", id);
    return text === undefined ? undefined : decode<{ names: string[] }>(text, "A person's name").names;
  }

  /** Of replicas that make it at the same time, the first to write decides for all. */
  async #readOrMake(id: string, make: () => Promise<string[]>): Promise<string[]> {
    const stored = await this.#read(id);
    if (stored) return stored;
    const write = (names: string[]): Promise<void> =>
      this.#documents.write([{ kind: "person", id, text: JSON.stringify({ format: FORMAT, names }), onlyIfNew: true }]);
    const making =
      this.#making.get(id) ??
      make()
        .then(write)
        .finally(() => this.#making.delete(id));
    this.#making.set(id, making);
    await making;
    return this.#readOrMake(id, make);
  }
}
