import type { Transition } from "@rienda/core";
import { iso } from "@rienda/protocol";
import type { Commit } from "../ports/tasks.ts";

/** Daily totals are counted in the commit, so reading them costs the same however many tasks there are. */
export function totalsOf({ event, before, approval }: Transition): Commit["totals"] {
  const add = (figure: string, amount: number): Commit["totals"][number] => ({
    date: event.at.slice(0, 10),
    figure,
    amount: Math.round(amount),
  });
  if ("model" in event.data) {
    const { inputTokens, outputTokens, costUsd, estimated } = event.data.usage;
    const spent = [add("tokens", inputTokens + outputTokens), add("nanoUsd", Math.min(costUsd, 1e6) * 1e9)];
    return estimated ? [...spent, add("estimates", 1)] : spent;
  }
  // A task counts once, by its final ending, so a resume takes back the earlier failure.
  if (event.type === "task.resumed" && before?.finishedAt)
    return [{ ...add("task.failed", -1), date: iso(before.finishedAt).slice(0, 10) }];
  if (event.type === "task.succeeded" || event.type === "task.failed" || event.type === "task.cancelled")
    return [add(event.type, 1)];
  if (approval?.status === "expired") return [add("expired", 1)];
  if (approval?.status !== "approved" && approval?.status !== "rejected") return [];
  return [add(approval.status, 1), add("waitMs", Date.parse(event.at) - approval.createdAt)];
}
