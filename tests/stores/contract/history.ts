import { STALE_STAMP } from "@rienda/engine/ports";
import { expect } from "vitest";
import { type ContractTest, cancellation, creation, opened } from "./bench.ts";

export function history(test: ContractTest): void {
  test("commits and stamps are counted for their own writer, with the store's time", async ({ one, other }) => {
    const [mine, theirs, startedAt] = [await opened(one), await opened(other), Date.now()];
    const answers = [
      await one.tasks.commit(creation(), mine),
      await other.history.stamp(theirs, false),
      await one.history.stamp({ ...mine, count: 1 }, false),
    ];
    expect(answers).toMatchObject([mine, theirs, mine].map(({ writer }, at) => ({ writer, count: [1, 1, 2][at] })));
    const { now, writers } = await other.history.survey();
    const stored = writers.find(({ writer }) => writer === mine.writer);
    expect(stored).toEqual({ ...Object(answers[2]), hasStopped: false });
    expect([Number(stored?.at) >= startedAt, now >= Number(stored?.at)]).toEqual([true, true]);
  });

  test.for([
    { stale: "of another server", change: { server: "another" } },
    { stale: "that counts more than the store has", change: { count: 2 } },
  ])("a stamp $stale writes nothing", async ({ change }, { one }) => {
    const [stamp, created] = [await opened(one), creation()];
    await one.tasks.commit(created, stamp);
    const before = [await one.tasks.journal(created.taskId, 0), (await one.history.survey()).writers];
    const stale = { ...stamp, ...change };
    const answers = [
      await one.tasks.commit(cancellation(created), stale),
      await one.tasks.commit(created, stale),
      await one.history.stamp(stale, false),
    ];
    expect(answers).toEqual([STALE_STAMP, STALE_STAMP, STALE_STAMP]);
    expect([await one.tasks.journal(created.taskId, 0), (await one.history.survey()).writers]).toEqual(before);
  });

  test("a writer that has stopped stays so through a late commit, until it is forgotten", async ({ one }) => {
    const stamp = await opened(one);
    await one.history.stamp(stamp, true);
    await one.tasks.commit(creation(), stamp);
    expect((await one.history.survey()).writers).toMatchObject([{ writer: stamp.writer, count: 2, hasStopped: true }]);
    await one.history.forget([stamp.writer]);
    expect((await one.history.survey()).writers).toEqual([]);
  });
}
