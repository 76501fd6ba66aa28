import type { Command } from "@rienda/core";
import { reachesAgent } from "@rienda/core";
import { messageSchema, taskSchema } from "@rienda/protocol/api";
import { findAttachments } from "../files/access.ts";
import { problem } from "../http/problems.ts";
import type { Route } from "../http/route.ts";
import { route, waitQuery } from "../http/route.ts";
import { applicantOf, intakeHeaders } from "../intake.ts";
import { answerWithTask, carryOut, findTask, requireCommand } from "../task-views.ts";

export const messageRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/v1/tasks/{id}/messages",
      operationId: "sendMessage",
      summary: "Tell a running task something",
      roles: ["submitter", "operator"],
      status: 202,
      headers: intakeHeaders,
      query: waitQuery,
      body: messageSchema,
      response: taskSchema,
    },
    async (handling) => {
      const { api, caller, id, body } = handling;
      const snapshot = await findTask(handling, id);
      const files = await findAttachments(handling, body.attachments);
      const { idempotency } = applicantOf(handling);
      const message: Command = {
        ...{ type: "message", by: caller.name, text: body.text.toWellFormed(), interrupt: body.interrupt ?? false },
        attachments: files.map(({ file }) => file),
        // The task keeps every key in its state, and half of a digest tells them apart.
        ...(idempotency && {
          idempotency: { key: idempotency.key.slice(0, 16), request: idempotency.request.slice(0, 16) },
        }),
      };
      requireCommand(handling, snapshot);
      const { agent, parentId } = snapshot.state;
      if (agent && parentId && !reachesAgent(caller, agent.name))
        throw problem(
          "forbidden",
          `The key ${caller.name} is not for the agent ${agent.name}, whose task this is.`,
          `Send the message to the task above it, ${parentId}.`,
        );
      return answerWithTask(
        handling,
        await api.store.files.attach(id, files, () => carryOut(handling, snapshot, message)),
      );
    },
  ),
];
