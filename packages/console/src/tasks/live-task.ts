import type { EventView } from "@rienda/core";
import type { TaskView } from "@rienda/core/api";
import type { UseQueryResult } from "@tanstack/react-query";
import { createParser } from "eventsource-parser";
import { useEffect, useRef, useState } from "react";
import { isTransient, send } from "../api/client.ts";
import { POLL_MS, useResource } from "../api/queries.ts";

export function isUnfinished({ finishedAt }: TaskView): boolean {
  return finishedAt === null;
}

/** Hands over the events after `seq.current` until the server says that none will follow. */
async function follow(
  id: string,
  seq: { current: number },
  signal: AbortSignal,
  onEvents: (events: EventView[]) => void,
): Promise<void> {
  while (!signal.aborted) {
    const before = seq.current;
    try {
      const headers = { accept: "text/event-stream", "last-event-id": String(seq.current) };
      const response = await send(`/tasks/${id}/events`, { headers, signal });
      if (response.status === 204 || !response.body) return;
      const batch: EventView[] = [];
      const parser = createParser({ onEvent: ({ data }) => batch.push(JSON.parse(data)) });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader.read(); !chunk.done && !signal.aborted; chunk = await reader.read()) {
        parser.feed(chunk.value);
        seq.current = batch.at(-1)?.seq ?? seq.current;
        if (batch.length > 0) onEvents(batch.splice(0));
      }
    } catch (error) {
      // The task's own query fails the same way, and that is the error on screen.
      if (!isTransient(error)) return;
    }
    if (seq.current === before) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/** A task and its journal, both kept current. Its component must be keyed by `id`. */
export function useLiveTask(id: string): { task: UseQueryResult<TaskView>; events: EventView[] } {
  const task = useResource<TaskView>(`/tasks/${id}`, {
    live: (view) => view.status !== "succeeded" && view.status !== "cancelled",
  });
  const [events, setEvents] = useState<EventView[]>([]);
  const seq = useRef(0);
  const { refetch } = task;
  // A failed task can be resumed, which takes a new stream.
  const ending = task.data?.finishedAt;
  useEffect(() => {
    if (ending === undefined) return;
    const stop = new AbortController();
    void follow(id, seq, stop.signal, (batch) => {
      setEvents((earlier) => [...earlier, ...batch]);
      void refetch();
    });
    return () => stop.abort();
  }, [id, ending, refetch]);
  return { task, events };
}
