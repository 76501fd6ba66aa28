import { expect } from "vitest";
import type { ContractTest } from "./bench.ts";

const referenceOf = (fileId: string, referrer: string) => ({ blob: "b1", fileId, referrer });
const BYTES = Buffer.from(Array.from({ length: 512 }, (_, index) => index % 256));

export function files(test: ContractTest): void {
  test("a blob is kept for exactly as long as any file of it has a reference", async ({ one, other }) => {
    const references = [referenceOf("f1", "upload"), referenceOf("f1", "task"), referenceOf("f2", "upload")] as const;
    await one.files.write("b1", 0, BYTES);
    expect(await one.files.addReference(references[0], "first", 5)).toBe(false);
    await one.files.write("b1", 1, BYTES.subarray(1));
    expect(await one.files.addReference(references[1], "second", 5)).toBe(false);
    await one.files.write("b1", 0, BYTES);
    expect(await one.files.addReference(references[2], "third", 5)).toBe(true);
    expect(Object.fromEntries(await other.files.referrers("f1", 10))).toEqual({ upload: "first", task: "second" });
    expect((await other.files.referrers("f1", 1)).size).toBe(1);

    for (const reference of references) {
      expect([await other.files.read("b1", 0), await other.files.read("b1", 1)]).toEqual([BYTES, BYTES.subarray(1)]);
      await one.files.release(reference);
      await one.files.release(reference);
    }
    expect([await other.files.read("b1", 0), await other.files.read("b1", 1)]).toEqual([undefined, undefined]);
    expect([(await other.files.referrers("f1", 10)).size, await other.files.due(10, 10)]).toEqual([0, []]);
  });

  test("a reference is due when it was last told, and rescheduling brings back none that is gone", async ({ one }) => {
    const [early, late, gone] = [referenceOf("f1", "early"), referenceOf("f1", "late"), referenceOf("f1", "gone")];
    await one.files.addReference(early, "", 100);
    await one.files.addReference(late, "", 200);
    await one.files.reschedule(gone, 0);
    expect(await one.files.due(150, 10)).toEqual([early]);
    await one.files.reschedule(early, null);
    expect(await one.files.due(Date.now(), 10)).toEqual([late]);
  });

  test("a new reference that races the last release either keeps the blob or knows that it is gone", async ({
    one,
    other,
  }) => {
    for (let round = 0; round < 20; round++) {
      const [old, fresh] = [referenceOf("f1", "old"), referenceOf("f2", "new")];
      await one.files.addReference(old, "", 0);
      await one.files.write("b1", 0, BYTES);
      const [isWhole] = await Promise.all([other.files.addReference(fresh, "", 0), one.files.release(old)]);
      expect((await one.files.read("b1", 0)) !== undefined).toBe(isWhole);
      await one.files.release(fresh);
    }
  });
}
