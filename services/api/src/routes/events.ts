import { isFinal, type TaskState } from "@rienda/core";
import { eventView, type TaskEvent } from "@rienda/protocol";
import { eventSchema, pageOf } from "@rienda/protocol/api";
import { type SSEStreamingApi, streamSSE } from "hono/streaming";
import { z } from "zod";
import { excerptFor } from "../access/reach.ts";
import type { Api } from "../context.ts";
import { follow, type News } from "../following.ts";
import { type Handling, type Route, route } from "../http/route.ts";
import { findTask } from "../task-views.ts";

const EVENTS_PER_READ = 100;
const MAX_PAGE_BYTES = 32 * 1024 * 1024;

const seqText = z.string().regex(/^\d{1,15}$/, "expected the seq of an event");

async function listEvents({ store }: Api, taskId: string, afterSeq: number, untilSeq: number): Promise<TaskEvent[]> {
  const data: TaskEvent[] = [];
  for (let bytes = 0; afterSeq + data.length < untilSeq && bytes < MAX_PAGE_BYTES; ) {
    const seq = afterSeq + data.length;
    const read = await store.tasks.journal(taskId, seq, Math.min(EVENTS_PER_READ, untilSeq - seq));
    if (read.events.length === 0) break;
    data.push(...read.events);
    bytes += read.bytes;
  }
  return data;
}

async function hasMore(
  { api, caller }: Handling<unknown, unknown>,
  state: TaskState,
  afterSeq: number,
): Promise<boolean> {
  if (afterSeq >= state.seq) return false;
  const excerpt = await excerptFor(api, caller, state);
  if (!excerpt) return true;
  const rest = await listEvents(api, state.id, afterSeq, state.seq);
  return rest.at(-1)?.seq !== state.seq || excerpt.ofEvents(rest).length > 0;
}

async function streamEvents(news: AsyncIterable<News>, stream: SSEStreamingApi): Promise<void> {
  for await (const item of news) {
    if ("delta" in item) {
      // With no id, so that a reconnect goes on from the last event of the journal.
      await stream.writeSSE({ event: item.delta.type, data: JSON.stringify(item.delta) });
      continue;
    }
    if (item.events.length === 0) await stream.write(": waiting\n\n");
    for (const event of item.events)
      await stream.writeSSE({ id: String(event.seq), event: event.type, data: JSON.stringify(eventView(event)) });
  }
}

export const eventRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/tasks/{id}/events",
      operationId: "getEvents",
      summary: "Read a task's journal, oldest first, as a list or as server-sent events",
      roles: ["submitter", "caller", "approver", "delegate", "auditor"],
      streams: "too",
      headers: z.object({ "last-event-id": seqText.optional() }),
      query: z.object({
        limit: z.coerce.number().int().min(1).max(10_000).default(10_000),
        cursor: seqText.optional(),
        text: z.enum(["true", "false"]).optional().describe("Adds the model's live text to a stream, as `text.delta`."),
      }),
      response: pageOf(eventSchema),
    },
    async (handling) => {
      const { api, caller, id, query, http } = handling;
      const { state } = await findTask(handling, id);
      const afterSeq = Number(http.req.header("last-event-id") ?? query.cursor ?? 0);
      if (!http.req.header("accept")?.includes("text/event-stream")) {
        const events = await listEvents(api, id, afterSeq, Math.min(state.seq, afterSeq + query.limit));
        const lastSeq = events.at(-1)?.seq ?? state.seq;
        const shown = (await excerptFor(api, caller, state))?.ofEvents(events) ?? events;
        return {
          data: shown.map(eventView) as z.output<typeof eventSchema>[],
          nextCursor: lastSeq < state.seq ? String(lastSeq) : null,
        };
      }
      // An EventSource reconnects whenever a stream closes, and only 204 tells it to stop.
      if (isFinal(state) && !(await hasMore(handling, state, afterSeq))) return new Response(null, { status: 204 });
      http.header("x-accel-buffering", "no");
      return streamSSE(http, (stream) =>
        streamEvents(follow(handling, id, { afterSeq, withText: query.text === "true" }), stream),
      );
    },
  ),
];
