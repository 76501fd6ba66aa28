import type { Outcome } from "./effect.ts";
import type { EventView } from "./events.ts";
import type { Json } from "./json.ts";
import { valuesOf } from "./review/labels.ts";
import { clip } from "./text.ts";

/** What the rest of the journal says about an event's call, so that its narration can stand alone. */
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
  outcome: Outcome | undefined;
}

type Call = Pick<CallContext, "facts" | "approvalId" | "hasEnded"> & {
  tool: string;
  step: number;
  args: Json;
  verdict?: string;
};

const UNSEEN = { step: 0, args: null, facts: null, approvalId: undefined, hasEnded: false };

/** Follows a journal's calls, from its start or from any later event. */
export class Story {
  readonly #calls = new Map<string, Call>();
  readonly #timesCalled = new Map<string, number>();
  readonly #outcomes = new Map<string, Outcome>();

  /** A reader that has the whole journal gives it here, so that early events know how their effects ended. */
  constructor(journal: EventView[] = []) {
    for (const { type, data } of journal)
      if (type === "effect.settled" || type === "effect.resolved") this.#outcomes.set(data.toolCallId, data.outcome);
  }

  /** Takes the journal's next event. */
  contextOf({ type, data }: EventView): CallContext {
    if (type === "call.requested") {
      this.#calls.set(data.toolCallId, { ...UNSEEN, ...data });
      const inStep = `${data.step} ${data.tool}`;
      this.#timesCalled.set(inStep, (this.#timesCalled.get(inStep) ?? 0) + 1);
    }
    // The call of an adopted effect is in another task's journal, and only its conflict's copy names it.
    if (type === "effect.conflict" && data.entry && !this.#calls.has(data.toolCallId))
      this.#calls.set(data.toolCallId, { ...UNSEEN, tool: data.entry.tool, args: data.entry.args, hasEnded: true });
    const id = "toolCallId" in data ? data.toolCallId : "";
    const call: Call = this.#calls.get(id) ?? { ...UNSEEN, tool: "tool" in data ? data.tool : "The call" };
    const verdict =
      type === "call.judged" || type === "call.reconsidered"
        ? `${data.verdict.decision} ${data.verdict.rule}`
        : undefined;
    if ("approvalId" in data) call.approvalId = data.approvalId;
    if ((type === "approval.edited" || type === "approval.decided") && data.args) call.args = data.args;
    if (type === "approval.edit_refused") call.args = data.args;
    const { tool, step, args, facts, approvalId, hasEnded } = call;
    const values = clip(valuesOf(args), 40);
    const name = values ? `${tool} (${values})` : tool;
    const shortName = this.#timesCalled.get(`${step} ${tool}`) === 1 ? tool : name;
    const isRepeat = verdict !== undefined && verdict === call.verdict;
    if (type === "call.judged") Object.assign(call, { verdict, facts: data.facts });
    if (type === "call.reconsidered") Object.assign(call, { verdict });
    if (type === "call.observed") call.hasEnded = true;
    return { name, shortName, facts, approvalId, isRepeat, hasEnded, outcome: this.#outcomes.get(id) };
  }
}
