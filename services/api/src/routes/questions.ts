import { type QuestionRecord, questionView, seesRequest } from "@rienda/core";
import { QUESTION_STATUSES } from "@rienda/protocol";
import { answerSchema, pageOf, questionSchema } from "@rienda/protocol/api";
import { z } from "zod";
import { personDeciding } from "../access/reach.ts";
import { notFound, refused } from "../http/problems.ts";
import { type Handling, pageQuery, type Route, route } from "../http/route.ts";

async function findQuestion({ api, id }: Handling<unknown, unknown>): Promise<QuestionRecord> {
  const question = await api.store.records.get("questions", id);
  if (!question) throw notFound("question", id);
  return question;
}

export const questionRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/questions",
      operationId: "listQuestions",
      summary: "List agents' questions, newest first",
      roles: ["approver", "delegate", "auditor"],
      query: pageQuery.extend({ status: z.enum(QUESTION_STATUSES).optional(), taskId: z.string().optional() }),
      response: pageOf(questionSchema),
    },
    async ({ api, caller, query: { status, ...query } }) => {
      const { data, nextCursor } = await api.store.records.list("questions", {
        ...query,
        where: { status },
        visible: (question) => seesRequest(caller, question),
      });
      return { data: data.map(questionView), nextCursor };
    },
  ),

  route(
    {
      method: "get",
      path: "/v1/questions/{id}",
      operationId: "getQuestion",
      summary: "Read a question",
      roles: ["approver", "delegate", "auditor"],
      response: questionSchema,
    },
    async (handling) => {
      const question = await findQuestion(handling);
      if (!seesRequest(handling.caller, question)) throw notFound("question", handling.id);
      return questionView(question);
    },
  ),

  route(
    {
      method: "post",
      path: "/v1/questions/{id}/answer",
      operationId: "answerQuestion",
      summary: "Answer a question",
      roles: ["approver", "delegate"],
      body: answerSchema,
      response: questionSchema,
    },
    async (handling) => {
      const { api, caller, id, body } = handling;
      const question = await findQuestion(handling);
      const { by } = personDeciding(caller, question, body.onBehalfOf);
      const executed = await api.store.tasks.execute(question.taskId, {
        type: "answer",
        questionId: id,
        answer: body.answer,
        by,
      });
      const current = await findQuestion(handling);
      if (executed?.refusal && !(current.answeredBy === by && current.answer === body.answer))
        throw refused(executed.refusal);
      return questionView(current);
    },
  ),
];
