import type { Transition } from "@rienda/core";

export interface Tracing extends AsyncDisposable {
  record(transitions: readonly Transition[]): void;
}

const OFF: Tracing = { record: () => {}, [Symbol.asyncDispose]: async () => {} };

/** The OpenTelemetry SDK is not even loaded until an endpoint or an exporter is set. */
export async function startTracing(service: string, withContent: boolean, env: NodeJS.ProcessEnv): Promise<Tracing> {
  const exporter = env.OTEL_TRACES_EXPORTER?.trim();
  const isWanted = exporter
    ? exporter !== "none"
    : env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  if (!isWanted || env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return OFF;
  const { startExporting } = await import("./exporting.ts");
  return startExporting(service, withContent, env);
}
