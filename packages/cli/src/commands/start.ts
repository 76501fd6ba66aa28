import type { ServiceDefinition } from "@rienda/host";
import { runService, together } from "@rienda/host";
import { EVERY_POOL, POOL_NAME, RiendaError } from "@rienda/protocol";

const SERVICES = {
  api: () => import("@rienda/api"),
  orchestrator: () => import("@rienda/orchestrator"),
  "tool-worker": () => import("@rienda/tool-worker"),
  approvals: () => import("@rienda/approvals"),
};

export type ServiceName = keyof typeof SERVICES;

export async function start(service: ServiceName | "all", options: { project: string; pool: string }): Promise<never> {
  if (options.pool !== EVERY_POOL && !POOL_NAME.test(options.pool)) {
    throw new RiendaError(
      "invalid_input",
      `"${options.pool}" cannot be a pool's name.`,
      "Use up to 64 letters, digits, - and _.",
    );
  }
  const define = async (name: ServiceName): Promise<ServiceDefinition> => (await SERVICES[name]()).define(options);
  const definition =
    service === "all"
      ? together(service, await Promise.all((Object.keys(SERVICES) as ServiceName[]).map(define)))
      : await define(service);
  return runService(definition, options.project);
}
