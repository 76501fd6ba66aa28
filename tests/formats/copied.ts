import { withPostgresTarget } from "@rienda/postgres-store/maintenance";
import { type CopyOptions, type CopySummary, copyStore } from "@rienda/records/copy";
import { withRedisSource } from "@rienda/redis-store/copy-source";
import type { ApiClient } from "@rienda/testing";

/** What `rienda store copy` does, without a process of its own. `beforeCheck` runs once all is written. */
export function copy(
  from: { url: string },
  to: { url: string },
  options?: Partial<CopyOptions>,
  beforeCheck?: () => Promise<unknown>,
): Promise<CopySummary> {
  return withRedisSource(from.url, (source) => {
    let readings = 0;
    async function* pages(): ReturnType<typeof source.pages> {
      if (++readings === 2) await beforeCheck?.();
      yield* source.pages();
    }
    return withPostgresTarget(to.url, (target) =>
      copyStore({ ...source, pages }, target, { keepDamaged: false, onProgress() {}, ...options }),
    );
  });
}

/** All that the API tells of what is stored. */
export async function answersOf(api: ApiClient): Promise<Record<string, unknown>> {
  const lists = ["tasks", "approvals", "questions", "effects", "memory", "deliveries", "keys", "tools"];
  const filtered = ["tasks?status=waiting", "approvals?status=pending", "effects?status=done", "effects?q=plain"];
  const tasks = await api.list<{ id: string }>("/v1/tasks");
  const ofTasks = tasks.flatMap(({ id }) => [`tasks/${id}/events`, `tasks/${id}/report`]);
  const paths = [...lists, ...filtered, ...ofTasks];
  const answers = await Promise.all(paths.map(async (path) => [path, await api.get(`/v1/${path}`)]));
  return { ...Object.fromEntries(answers), days: (await api.get<{ days: unknown }>("/v1/overview")).days };
}
