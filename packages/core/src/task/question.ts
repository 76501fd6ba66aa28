import type { EventOf, EventType, QUESTION_STATUSES, TaskEvent } from "@rienda/protocol";

export interface Question {
  id: string;
  toolCallId: string;
  question: string;
  status: (typeof QUESTION_STATUSES)[number];
  answer: string | null;
  answeredBy: string | null;
  createdAt: number;
  settledAt: number | null;
}

export type QuestionEvent = EventOf<Extract<EventType, `question.${string}`>>;

export function isQuestionEvent(event: TaskEvent): event is QuestionEvent {
  return event.type.startsWith("question.");
}

export function evolveQuestion(question: Question | undefined, event: QuestionEvent): Question {
  const at = Date.parse(event.at);
  if (event.type === "question.asked") {
    const { questionId: id, toolCallId, question: text } = event.data;
    return {
      id,
      toolCallId,
      question: text,
      status: "pending",
      answer: null,
      answeredBy: null,
      createdAt: at,
      settledAt: null,
    };
  }
  if (!question) throw new Error(`Event ${event.seq} (${event.type}) is about a question that was not asked.`);
  if (event.type === "question.cancelled") return { ...question, status: "cancelled", settledAt: at };
  return { ...question, status: "answered", answer: event.data.answer, answeredBy: event.data.by, settledAt: at };
}
