import type { QuestionView } from "@rienda/core/api";
import { type Page, path } from "../client.ts";
import { connect } from "../connection.ts";
import { type JsonOption, type ListOptions, shortTime, show, showPage } from "../terminal/listing.ts";
import { inline } from "../terminal/text.ts";

export async function list(options: ListOptions): Promise<void> {
  const { status = "pending", limit, cursor } = options;
  showPage(
    await connect().get<Page<QuestionView>>("/v1/questions", { status, limit, cursor }),
    options,
    `No ${status} questions.`,
    {
      ID: (question) => question.id,
      AGENT: (question) => question.agent,
      CREATED: (question) => shortTime(question.createdAt),
      QUESTION: (question) => question.question,
    },
  );
}

export async function answer(id: string, answer: string, options: JsonOption): Promise<void> {
  show(await connect().post<QuestionView>(path`/v1/questions/${id}/answer`, { answer }), options, ({ taskId }) =>
    inline(`Answered. ${taskId} goes on.`),
  );
}
