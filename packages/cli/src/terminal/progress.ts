import type { EventView } from "@rienda/protocol";
import { type Mood, narrate } from "@rienda/protocol/narrate";
import type { CallContext } from "@rienda/protocol/story";
import { inline, paint } from "./text.ts";

const MARKS: Partial<Record<Mood, Parameters<typeof paint>>> = {
  call: ["cyan", "→"],
  ask: ["yellow", "!"],
  good: ["green", "✓"],
  bad: ["red", "✗"],
  wait: ["yellow", "!"],
  caution: ["yellow", "!"],
  aside: ["dim", "·"],
};

/** The closing report or a panel tells of these. */
const TOLD_ELSEWHERE: EventView["type"][] = ["task.succeeded", "task.failed", "task.cancelled", "question.asked"];

/** The lines of an event, for someone who follows its task. A mood with no mark is left out. */
export function progressOf(event: EventView, call: CallContext, width: number): string[] {
  const told = narrate(event, call);
  if (!told || TOLD_ELSEWHERE.includes(event.type)) return [];
  const { mood, title, text, value } = told;
  if (mood === "step")
    return [
      paint("bold", inline(title, width)),
      ...(text ? [`  ${paint("dim", "“")} ${inline(text, width - 4)}`] : []),
    ];
  const mark = MARKS[mood];
  if (!mark) return [];
  const line = `  ${paint(...mark)} ${inline(value === undefined ? title : `${title} ${JSON.stringify(value)}`, width - 4)}`;
  return text ? [line, `    ${inline(text, width - 4)}`] : [line];
}
