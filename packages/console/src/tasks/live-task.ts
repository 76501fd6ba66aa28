import type { EventView } from "@rienda/protocol";
import type { TaskView } from "@rienda/protocol/api";
import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { rienda } from "../api/client.ts";
import { POLL_MS, useResource } from "../api/queries.ts";

/** Events that come this close together are drawn at once. */
const GATHER_MS = 20;

export function isUnfinished({ finishedAt }: TaskView): boolean {
  return finishedAt === null;
}

export interface LiveTask {
  task: UseQueryResult<TaskView>;
  events: EventView[];
  /** What the model has written of its next reply. */
  text: string;
}

/** A task and its journal, both kept current. Its component must be keyed by `id`. */
export function useLiveTask(id: string): LiveTask {
  const task = useResource<TaskView>(`/tasks/${encodeURIComponent(id)}`, { live: true });
  const [events, setEvents] = useState<EventView[]>([]);
  const [text, setText] = useState("");
  const received = useRef<EventView[]>([]);
  const { refetch } = task;
  const exists = task.data !== undefined;
  useEffect(() => {
    if (!exists) return;
    const stop = new AbortController();
    let isDrawDue = false;
    function draw(): void {
      isDrawDue = false;
      setEvents([...received.current]);
      void refetch();
    }
    async function follow(): Promise<void> {
      for await (const event of rienda().tasks.events(id, {
        after: received.current.at(-1)?.seq ?? 0,
        text: true,
        signal: stop.signal,
      })) {
        if (stop.signal.aborted) return;
        if (event.type === "text.delta") {
          setText((earlier) => earlier.slice(0, event.data.offset) + event.data.text);
          continue;
        }
        if (event.type === "step.completed" || event.type === "model.failed") setText("");
        received.current.push(event);
        if (!isDrawDue) setTimeout(draw, GATHER_MS);
        isDrawDue = true;
      }
    }
    // A stream closes when its task ends, but a resume or an effect's late result can still add to the journal.
    async function keepFollowing(): Promise<void> {
      while (!stop.signal.aborted) {
        // The task's own query fails the same way, and that is the error on screen.
        await follow().catch(() => {});
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    }
    void keepFollowing();
    return () => stop.abort();
  }, [id, exists, refetch]);
  return { task, events, text };
}
