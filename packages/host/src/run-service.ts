import { flushCompileCache } from "node:module";
import { readEnvironment } from "@rienda/project/environment";
import { useProxy } from "@rienda/project/proxy";
import { type Host, hostService, type ServiceDefinition } from "./host-service.ts";
import { healthServer, listen } from "./http.ts";

/** Pino's own destination retries at exit until its reader has read everything, even a reader that is gone. */
function standardOutput(): Host["logTo"] {
  const { stdout } = process;
  // A command ends when its reader leaves, but a service must finish its effects.
  stdout.removeAllListeners("error").on("error", () => {});
  return { write: (line) => stdout.write(line), drained: () => new Promise((resolve) => stdout.write("", resolve)) };
}

/** Gives this process to a service until SIGTERM or SIGINT, then drains it and exits, by the deadline whatever happens. */
export async function runService(definition: ServiceDefinition, project: string): Promise<never> {
  const stopping = Promise.withResolvers<"stop">();
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stopping.resolve("stop"));
  process.on("SIGHUP", async () => (await hosting).requestReload());
  useProxy(readEnvironment(project, process.env));
  const hosting = hostService(definition, { project, variables: process.env, logTo: standardOutput() });
  const service = await hosting;

  const { HOST, RIENDA_HEALTH_PORT } = service.settings;
  if (RIENDA_HEALTH_PORT !== undefined && !(definition.parts ?? [definition.name]).includes("api"))
    await listen(healthServer(service.isReady), HOST, RIENDA_HEALTH_PORT, "RIENDA_HEALTH_PORT");

  // Node writes its compile cache only at a clean exit, and it is after a crash that a quick start matters.
  const started = service.start().then(flushCompileCache);
  const ending = await Promise.race([started.then(() => service.refusal), stopping.promise]);
  // It does not drain, since it holds jobs that belong to the other services.
  if (ending !== "stop") throw ending;
  await service.stop();
  process.exit(0);
}
