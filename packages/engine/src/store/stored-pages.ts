import type { Collection, Listed, RecordPort, Scan } from "../ports/records.ts";

/** Yields a collection's records as they were stored, oldest first. `Records.pages` would upgrade them as it reads. */
export async function* storedPages<C extends Collection>(
  records: RecordPort,
  collection: C,
  count: number,
  where: Scan["where"] = [],
): AsyncGenerator<Listed[C][]> {
  let after: string | undefined;
  do {
    const page = await records.scan(collection, { where, order: "oldest", after, count });
    yield page.records;
    after = page.next ?? undefined;
  } while (after);
}
