import { subjectOf, subjectOfRecord } from "@rienda/core";
import { currentState, withStem } from "@rienda/engine/store/format";
import { expect, test } from "vitest";
import { CONTROLS } from "./controls.ts";
import { KINDS } from "./kinds.ts";
import { keyFor, startStage } from "./stage.ts";

test("a child, an undo and their effects get their subject from the tasks above, where format 2 stored none", async () => {
  await using harness = await startStage(["front", ...Object.keys(CONTROLS)], ["account"]);
  const shop = await keyFor(harness, "shop", ["submitter"]);
  const { taskId: undoId, rootId } = await (await KINDS.undo({ harness, name: "front", shop, account: "account" }))();
  await harness.api.finished(undoId);
  const [child] = await shop.list(`/v1/tasks?parentId=${rootId}`);
  const { tasks, records } = harness.adapter;

  // Format 2 did not hand a thread's scope to a child either.
  const asThen = ({ stem: _stem, ...stored }) => ({ ...stored, format: 2, memoryScope: null });
  const journalsWithout = (deleted?: string) => ({
    async journal(id: string, afterSeq: number, count?: number) {
      const { events } = await tasks.journal(id, afterSeq, count);
      const old = events.map((event) => (event.seq === 1 ? { ...event, data: asThen(event.data) } : event));
      return { events: id === deleted ? [] : old };
    },
  });
  const subjectThen = async (id: string, deleted?: string) =>
    subjectOf(await currentState(journalsWithout(deleted), asThen((await tasks.read(id)).state)));

  const whole = { rootId, owner: "shop", agents: ["front", "helper"], agent: "helper" };
  expect(await subjectThen(child.id)).toMatchObject({ ...whole, memoryScope: "account" });
  expect(await subjectThen(undoId)).toMatchObject({ ...whole, submitter: "operator-account" });
  for (const id of [child.id, undoId]) {
    const [effect] = (await records.ofTask(id)).effects;
    expect(subjectOfRecord(await withStem(journalsWithout(), asThen(effect)))).toMatchObject(whole);
  }
  expect(await subjectThen(child.id, rootId)).toMatchObject({ rootId, agents: ["helper"] });
  expect(await subjectThen(undoId, child.id)).toMatchObject({ rootId: child.id, agents: ["helper"] });
});
