import { type Effect, type Transition, toUnits } from "@rienda/core";
import type { Args, Tool } from "../scenario.ts";
import type { System } from "../system.ts";
import { saysItHappened } from "./ledger.ts";
import { must, type Oracle } from "./oracle.ts";

type Book = Map<string, { amount: number; at: number }>;

/** What each call of the tool is using, added up from the events and the arguments alone. */
function bookOf(tool: Tool, changes: Transition[]): Book {
  const book: Book = new Map();
  for (const { event, after, effect } of changes) {
    if (event.type === "limit.reserved") {
      const call = after.calls.find(({ id }) => id === event.data.toolCallId);
      if (call?.tool === tool.name) book.set(call.id, { amount: (call.args as Args).amount, at: Date.parse(event.at) });
    }
    if (effect?.status === "failed" && !saysItHappened(effect)) book.delete(effect.toolCallId);
  }
  return book;
}

function amountOf(effects: Effect[]): number {
  return effects.reduce((sum, { args }) => sum + (args as Args).amount, 0);
}

/** A limit is passed only with finance's approval, and a share is given back when nothing happened, and only then. */
export function limits(system: System): Oracle {
  const { adapter, scenario, witness, outside, reached } = system;
  const buckets = new Map<Tool, string>();

  function checkReservation(change: Transition, toolCallId: string, bucket: string): void {
    const call = change.after.calls.find(({ id }) => id === toolCallId);
    const tool = scenario.tools.find(({ name }) => name === call?.tool);
    if (!call || !tool?.limit) throw new Error(`${toolCallId} reserved a share of no limit.`);
    buckets.set(tool, bucket);
    const since = Date.parse(change.event.at) - tool.limit.windowMs;
    const book = bookOf(tool, witness.changes.slice(0, witness.changes.indexOf(change) + 1));
    const used = book.values().reduce((sum, { amount, at }) => sum + (at > since ? amount : 0), 0);
    if (used <= tool.limit.max) return;
    const votes = call.approval?.status === "approved" ? call.approval.decisions : [];
    const isApproved = votes.some(({ groups, lapsed }) => !lapsed && (groups === "all" || groups.includes("finance")));
    must(tool.limit.decision === "ask" && isApproved, `${toolCallId} passed the limit of ${tool.name}.`);
    reached.add("a limit passed with approval");
  }

  return {
    onCommit({ shares }, changes) {
      for (const change of changes) {
        const { type, data } = change.event;
        if (type === "limit.reserved") checkReservation(change, data.toolCallId, data.charges[0]?.bucket ?? "");
        if (type === "call.judged" && data.verdict.rule === "limit")
          reached.add(`a limit says ${data.verdict.decision}`);
      }
      for (const { toolCallId } of shares.filter(({ move }) => move === "release" && changes.length > 0)) {
        const runs = outside.runs.filter((run) => run.toolCallId === toolCallId && !run.claim?.isLost);
        const happens = runs.some(({ landsAt, clearedBy }) => landsAt !== null && clearedBy === null);
        must(!happens, `The share of ${toolCallId} was given back, though it happened.`);
        reached.add("a share given back");
      }
    },
    async atEnd() {
      const records = await Promise.all(witness.tasks.keys().map((taskId) => system.recordsOf(taskId)));
      for (const [{ name, effect }, bucket] of buckets) {
        if (effect === "read") continue;
        const happened = records
          .flatMap(({ effects }) => effects)
          .filter((one) => one.tool === name && saysItHappened(one));
        const [used] = (await adapter.tasks.look({ limits: [{ bucket, since: 0 }] })).used;
        must(
          used === toUnits(amountOf(happened)),
          `The limit of ${name} does not count what the ledger says happened.`,
        );
      }
    },
  };
}
