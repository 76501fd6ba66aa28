import type { TaskView } from "@rienda/protocol/api";
import { randomId } from "@rienda/sdk/client/http";
import type { UseMutationResult } from "@tanstack/react-query";
import { useRef } from "react";
import { request } from "./client.ts";
import { useAction } from "./queries.ts";

/** Starts a task. Sending the same body again after a lost answer finds the first task, and starts no twin. */
export function useSubmission(
  path: string,
  onStarted?: (task: TaskView) => void,
): UseMutationResult<TaskView, Error, object> {
  const unanswered = useRef<{ text: string; key: string }>(null);
  return useAction(async (body: object) => {
    const text = JSON.stringify(body);
    if (unanswered.current?.text !== text) unanswered.current = { text, key: randomId() };
    const task = await request<TaskView>(path, { body, headers: { "idempotency-key": unanswered.current.key } });
    unanswered.current = null;
    return task;
  }, onStarted);
}
