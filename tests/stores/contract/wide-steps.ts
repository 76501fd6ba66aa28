import { approvalId, DEFAULT_BUDGET, owed, replay } from "@rienda/core";
import { Store } from "@rienda/engine";
import type { Adapter } from "@rienda/engine/ports";
import { expect } from "vitest";
import { judgement, terms, vote } from "../../../packages/core/test/builders.ts";
import { asking, type ContractTest, creation, land, QUIET } from "./bench.ts";

function storeOn(adapter: Adapter, wideBytes?: number): Store {
  return new Store({ adapter, leaseMs: 1000, whenAway: "wait", log: QUIET, wideBytes, onCommit: () => {} });
}

async function stepOf(adapter: Adapter, width: number) {
  const created = creation({ budget: { ...DEFAULT_BUDGET, toolCalls: width, approvals: width } });
  return land(adapter, created, asking(created, Array(width).fill({})));
}

async function park({ tasks }: Store, taskId: string, toolCallId: string): Promise<void> {
  const seq = async () => (await tasks.read(taskId))?.state.calls.find(({ id }) => id === toolCallId)?.seq ?? 0;
  const asked = judgement({ decision: "ask", more: { key: toolCallId, facts: "x".repeat(100) } });
  await tasks.execute(taskId, { type: "judge", toolCallId, seq: await seq(), judgement: asked, terms: terms("try") });
  await tasks.execute(taskId, { type: "park", toolCallId, seq: await seq() });
}

export function wideSteps(test: ContractTest): void {
  test("pending approvals are found while their task's state becomes an outline, and whole again", async ({
    one,
    other,
  }) => {
    const [whole, outlining] = [storeOn(one, Number.POSITIVE_INFINITY), storeOn(other, 0)];
    const { taskId, state } = await stepOf(one, 5);
    const calls = state.calls.map(({ id }) => id);
    const ids = calls.map((id) => approvalId(id, 1));
    async function check(isOutline: true | undefined, pending: string[]): Promise<void> {
      const fresh = storeOn(one);
      const fold = replay((await one.tasks.journal(taskId, 0)).events).at(-1)?.after;
      expect((await one.tasks.read(taskId)).state?.isOutline).toBe(isOutline);
      for (const { tasks, records } of [fresh, whole, outlining]) {
        expect([(await tasks.read(taskId))?.state, await records.get("tasks", taskId)]).toEqual([fold, fold]);
        for (const where of [{ taskId }, {}]) {
          const { data } = await records.list("approvals", { ...where, where: { status: "pending" }, limit: 10 });
          expect(data.map(({ id }) => id).sort()).toEqual(pending);
        }
        const { approvals } = await records.ofTask(taskId);
        expect(approvals.flatMap(({ id, status }) => (status === "pending" ? id : [])).sort()).toEqual(pending);
      }
    }

    for (const id of calls.slice(0, 4)) await park(whole, taskId, id);
    await check(undefined, ids.slice(0, 4));
    await park(outlining, taskId, calls[4] ?? "");
    await check(true, ids);
    await outlining.tasks.execute(taskId, { type: "vote", approvalId: ids[0] ?? "", vote: vote("ana") });
    await check(true, ids.slice(1));
    await whole.tasks.execute(taskId, { type: "vote", approvalId: ids[1] ?? "", vote: vote("ana") });
    await check(undefined, ids.slice(2));
  });

  test("a wide step is owed 128 jobs at a time, and each commit sends the next", async ({ one }) => {
    const { taskId, state } = await stepOf(one, 130);
    const store = storeOn(one);
    const queue = owed(state).jobs[0]?.queue ?? "";
    await store.tasks.execute(taskId, { type: "tick" });
    expect((await one.queues.depth(queue)).waiting).toBe(128);
    await park(store, taskId, state.calls[0]?.id ?? "");
    expect((await one.queues.depth(queue)).waiting).toBe(129);
  });
}
