import type { ServiceDefinition } from "./host-service.ts";

/** Several services as one, in one process. Each is wired exactly as it is alone. */
export function together(name: string, definitions: ServiceDefinition[]): ServiceDefinition {
  return {
    name,
    whenAway: "wait",
    parts: definitions.map((part) => part.name),
    async create(context) {
      const stores = { wait: context.store, fail: await context.storeFor("fail") };
      const parts = definitions.map((part) => ({ ...part, resources: new AsyncDisposableStack() }));
      // They drain side by side, so that none goes on taking work while another finishes.
      context.resources.defer(async () => {
        await Promise.all(parts.map(({ resources }) => resources.disposeAsync()));
      });
      const services = await Promise.all(
        parts.map(async ({ create, whenAway, resources }) =>
          create({ ...context, store: stores[whenAway], resources }),
        ),
      );
      return {
        async start() {
          await Promise.all(services.map((service) => service.start()));
        },
        // One that cannot reload keeps no other from it.
        async reload() {
          const results = await Promise.allSettled(services.map(async (service) => service.reload?.()));
          for (const result of results) if (result.status === "rejected") throw result.reason;
        },
      };
    },
  };
}
