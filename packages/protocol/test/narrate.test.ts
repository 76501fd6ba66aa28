import { expect, test } from "vitest";
import type { EventView } from "../src/events.ts";
import { narrate } from "../src/narrate.ts";
import { Story } from "../src/story.ts";

const event = (type: string, data: object = {}) => ({ type, data: { toolCallId: "a", ...data } }) as EventView;
const requested = (toolCallId: string, to: string) =>
  event("call.requested", { toolCallId, step: 1, tool: "pay", args: { to } });
const judged = event("call.judged", { tool: "pay", verdict: { decision: "ask", rule: "big" }, facts: null });
const cancelled = event("call.observed", { isError: true, observation: { error: { code: "cancelled" } } });

test.each([
  { rule: "a lone call goes by its tool", journal: [requested("a", "ana"), judged], says: ["pay needs approval"] },
  {
    rule: "calls of one tool are told apart, and a repeated verdict is not told",
    journal: [requested("a", "ana"), requested("b", "luis"), judged, judged],
    says: ["pay (ana) needs approval"],
  },
  { rule: "a reader may begin after the call was requested", journal: [judged], says: ["pay needs approval"] },
  {
    rule: "a cancelled call says how its effect ended",
    journal: [requested("a", "ana"), cancelled, event("effect.settled", { outcome: "happened" })],
    says: ["pay (ana) was under way when the task was cancelled, and took effect", "pay (ana) is done"],
  },
  {
    rule: "a suspected effect does not pass for a started one",
    journal: [requested("a", "ana"), event("effect.suspected")],
    says: ["pay (ana) was not started, because it may have run before the store lost history"],
  },
  {
    rule: "steering is told, and bookkeeping and unknown events are not",
    journal: [event("task.steered", { people: ["ben"], through: "request" }), event("call.woken"), event("task.new")],
    says: ["ben asked for this too"],
  },
])("$rule", ({ journal, says }) => {
  const story = new Story(journal);
  const told = journal.flatMap((one) => narrate(one, story.contextOf(one)) ?? []);
  expect(told.filter(({ mood }) => mood !== "call").map(({ title }) => title)).toEqual(says);
});
