import type { EventView, Json } from "@rienda/protocol";
import { valuesOf } from "@rienda/protocol/review/labels";
import { clip } from "@rienda/protocol/text";

/** What the rest of the journal says about an event's call, so that its line in the timeline can stand alone. */
export interface CallContext {
  /** The tool and the start of its arguments, as they were then. */
  name: string;
  /** The tool alone, unless its step called it more than once. */
  shortName: string;
  /** Those that were last looked up before the event. */
  facts: Json;
  approvalId: string | undefined;
  /** A verdict that repeats the last one says nothing new: an approved call is judged again before it runs. */
  isRepeat: boolean;
  /** Its task had ended, so only the ledger has its result. */
  hasEnded: boolean;
  /** How its effect turned out in the end, if it has. */
  outcome: "happened" | "did_not_happen" | undefined;
}

type Call = Pick<CallContext, "facts" | "approvalId" | "hasEnded"> & {
  tool: string;
  step: number;
  args: Json;
  verdict?: string;
};

/** By the event's `seq`. */
export function callContexts(events: EventView[]): Map<number, CallContext> {
  const outcomes = new Map<string, CallContext["outcome"]>();
  for (const { type, data } of events)
    if (type === "effect.settled" || type === "effect.resolved") outcomes.set(data.toolCallId, data.outcome);

  const timesCalled = new Map<string, number>();
  for (const { type, data } of events) {
    if (type !== "call.requested") continue;
    const inStep = `${data.step} ${data.tool}`;
    timesCalled.set(inStep, (timesCalled.get(inStep) ?? 0) + 1);
  }

  const calls = new Map<string, Call>();
  const contexts = new Map<number, CallContext>();
  for (const { seq, type, data } of events) {
    if (type === "call.requested")
      calls.set(data.toolCallId, { ...data, facts: null, approvalId: undefined, hasEnded: false });
    const call = "toolCallId" in data && calls.get(data.toolCallId);
    if (!call || !("toolCallId" in data)) continue;
    const verdict = type === "call.judged" ? `${data.verdict.decision} ${data.verdict.rule}` : undefined;
    if ("approvalId" in data) call.approvalId = data.approvalId;
    if ((type === "approval.edited" || type === "approval.decided") && data.args) call.args = data.args;
    const { tool, args, facts, approvalId, hasEnded } = call;
    const values = clip(valuesOf(args), 40);
    const name = values ? `${tool} (${values})` : tool;
    contexts.set(seq, {
      ...{ name, facts, approvalId, hasEnded },
      shortName: timesCalled.get(`${call.step} ${tool}`) === 1 ? tool : name,
      isRepeat: verdict !== undefined && verdict === call.verdict,
      outcome: outcomes.get(data.toolCallId),
    });
    if (type === "call.judged") Object.assign(call, { verdict, facts: data.facts });
    if (type === "call.observed") call.hasEnded = true;
  }
  return contexts;
}
