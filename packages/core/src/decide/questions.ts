import { success } from "../observation.ts";
import type { CommandOf, Refusal } from "../task/commands.ts";
import type { Draft } from "./draft.ts";

export function answer(draft: Draft, { questionId, answer, by }: CommandOf<"answer">): Refusal | undefined {
  const call = draft.state.calls.find(({ question }) => question?.id === questionId);
  if (!call)
    return {
      code: "question_settled",
      message: `Question ${questionId} is no longer pending.`,
      remedy: "This answer changed nothing.",
    };
  draft.emit("question.answered", { questionId, toolCallId: call.id, answer, by });
  draft.observe(call.id, success({ answer }));
  return undefined;
}
