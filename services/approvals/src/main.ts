import { APPROVALS_QUEUE } from "@rienda/core";
import { runService } from "@rienda/service";

const DEFAULT_CONCURRENCY = 64;

/** Parks gated calls. Once one is parked, nothing is held for it until a person decides or a timer fires. */
export function main({ project }: { project: string }): Promise<never> {
  return runService({
    name: "approvals",
    project,
    whenAway: "wait",
    create: ({ store, settings, resources }) => ({
      async start() {
        const consumer = store.queues.consume(
          APPROVALS_QUEUE,
          settings.RIENDA_CONCURRENCY ?? DEFAULT_CONCURRENCY,
          async (job) => {
            await store.tasks.execute(job.taskId, { type: "park", toolCallId: job.subject, seq: job.seq });
          },
        );
        await resources.use(consumer).ready;
      },
    }),
  });
}
